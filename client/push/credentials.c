#include "client/push/credentials.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>

#include "lib/base/fd.h"
#include "lib/base/log.h"

#define FILE_MAX (64 << 10)
#define BOM "\xef\xbb\xbf"

void credentials_clear(struct credentials *credentials) {
    g_clear_pointer(&credentials->user, g_free);
    g_clear_pointer(&credentials->password, g_free);
    g_clear_pointer(&credentials->token, g_free);
    g_clear_pointer(&credentials->tenant, g_free);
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
    *field = g_strdup(pair[1]);
    return true;
}

int credentials_read(const char *path, struct credentials *credentials) {
    auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    g_autofree char *text = g_malloc0(FILE_MAX + 1);
    ssize_t size = fd < 0 ? -errno : fd_read_at(fd, text, FILE_MAX, 0);
    struct stat about;

    if (size < 0)
        return log_fail((int)size, "cannot read the file of credentials: %s", g_strerror(-size));
    if (size == FILE_MAX || strlen(text) != (size_t)size)
        return log_fail(-EINVAL, "%s is not a short text file; see jitprof-push --help", path);

    g_auto(GStrv) lines = g_strsplit(text + (g_str_has_prefix(text, BOM) ? 3 : 0), "\n", -1);
    for (unsigned i = 0; lines[i]; i++)
        if (*g_strstrip(lines[i]) && *lines[i] != '#' && !parse_line(credentials, lines[i]))
            return log_fail(-EINVAL,
                            "line %u of %s is not one of user=, password=, token= and tenant= with "
                            "a value, each at most once",
                            i + 1, path);
    if (!credentials->user != !credentials->password || (credentials->user && credentials->token))
        return log_fail(-EINVAL, "%s needs either user= and password=, or token=", path);
    if ((credentials->password || credentials->token) && fstat(fd, &about) == 0 &&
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
