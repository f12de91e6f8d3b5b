#include "client/push/credentials.h"

#include <errno.h>
#include <stdbool.h>
#include <sys/stat.h>

#include "lib/base/log.h"
#include "lib/base/text.h"

void credentials_clear(struct credentials *credentials) {
    g_clear_pointer(&credentials->user, g_free);
    g_clear_pointer(&credentials->password, g_free);
    g_clear_pointer(&credentials->token, g_free);
    g_clear_pointer(&credentials->tenant, g_free);
}

/* As in the shell, or in push.conf. NULL if what follows the value may be a comment. */
static char *unquote(const char *value) {
    size_t length = strlen(value);
    bool is_quoted = length > 2 && strchr("\"'", *value) && value[length - 1] == *value;

    if (is_quoted)
        return g_strndup(value + 1, length - 2);
    return strstr(value, " #") ? NULL : g_strdup(value);
}

static bool parse_line(struct credentials *credentials, const char *line) {
    g_auto(GStrv) pair = g_strsplit(line, "=", 2);
    const char *key = g_strstrip(pair[0]);
    char **field = g_str_equal(key, "user")       ? &credentials->user
                   : g_str_equal(key, "password") ? &credentials->password
                   : g_str_equal(key, "token")    ? &credentials->token
                   : g_str_equal(key, "tenant")   ? &credentials->tenant
                                                  : NULL;

    if (!field || *field || !pair[1] || !*g_strstrip(pair[1]))
        return false;
    for (const char *c = pair[1]; *c; c++)
        if (g_ascii_iscntrl(*c))
            return false;
    *field = unquote(pair[1]);
    return *field;
}

int credentials_read(const char *path, struct credentials *credentials) {
    g_autofree char *text = NULL;
    int result = text_read_file(path, &text);
    struct stat about;

    /* Its name may be a secret that was given in place of a file. */
    if (result < 0)
        return log_fail(result, "cannot read the file of credentials: %s", text_read_error(result));

    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (unsigned i = 0; lines[i]; i++)
        if (*g_strstrip(lines[i]) && *lines[i] != '#' && !parse_line(credentials, lines[i]))
            return log_fail(-EINVAL,
                            "line %u of %s is not one of user=, password=, token= and tenant= with "
                            "a value, each at most once; a comment needs a line of its own, and a "
                            "value with \" #\" needs quotes",
                            i + 1, path);
    if (!credentials->user != !credentials->password || (credentials->user && credentials->token))
        return log_fail(-EINVAL, "%s needs either user= and password=, or token=", path);
    if ((credentials->password || credentials->token) && stat(path, &about) == 0 &&
        about.st_mode & S_IROTH)
        log_line("warning: everyone can read %s; chmod 600 it", path);
    return 0;
}

void credentials_hide(const struct credentials *credentials, GString *text) {
    if (credentials->token)
        g_string_replace(text, credentials->token, "***", 0);
    if (!credentials->password)
        return;

    g_autofree char *pair = g_strconcat(credentials->user, ":", credentials->password, NULL);
    g_autofree char *encoded = g_base64_encode((guchar *)pair, strlen(pair));
    g_string_replace(text, encoded, "***", 0);
    g_string_replace(text, credentials->password, "***", 0);
}
