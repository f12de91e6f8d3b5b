#include "client/sourcemap/url.h"

#include <glib.h>
#include <string.h>

#define BASE64_MARK ";base64"

/* Tools differ in whether they escape, so what cannot be an escape stands for itself. */
static char *resolve(const char *reference, const char *base) {
    g_autofree char *path = g_uri_unescape_string(reference, NULL);
    g_autofree char *folder = g_path_get_dirname(base);

    return g_canonicalize_filename(path ?: reference, folder);
}

char *url_to_path(const char *url, const char *base) {
    g_autofree char *bare = g_strndup(url, strcspn(url, "?#"));
    g_autofree char *scheme = g_uri_parse_scheme(bare);
    g_autofree char *host = NULL;

    if (!scheme)
        return g_str_has_prefix(bare, "//") ? NULL : resolve(bare, base);

    g_autofree char *path = g_filename_from_uri(bare, &host, NULL);
    return path && (!host || g_str_equal(host, "localhost")) ? g_canonicalize_filename(path, "/")
                                                             : NULL;
}

/* "webpack://app/./src/a.ts" is "app/src/a.ts". Only the bundler knew what that is relative to. */
static char *without_scheme(const char *url) {
    g_auto(GStrv) parts = g_strsplit(strchr(url, ':') + 1, "/", -1);
    GString *name = g_string_new(NULL);

    for (char **part = parts; *part; part++)
        if (**part && !g_str_equal(*part, "."))
            g_string_append_printf(name, "%s%s", name->len ? "/" : "", *part);
    return g_string_free(name, FALSE);
}

char *url_of_source(const char *root, const char *source, const char *base) {
    g_autofree char *own_scheme = g_uri_parse_scheme(source);
    const char *slash = *root && !g_str_has_suffix(root, "/") ? "/" : "";
    g_autofree char *url = own_scheme ? g_strdup(source) : g_strconcat(root, slash, source, NULL);
    g_autofree char *scheme = g_uri_parse_scheme(url);

    if (!scheme)
        return resolve(url, base);
    if (g_str_equal(scheme, "file"))
        return url_to_path(url, base) ?: g_steal_pointer(&url);
    if (g_str_has_prefix(scheme, "http") || !strstr(url, "://"))
        return g_steal_pointer(&url);
    return without_scheme(url);
}

const void *url_decode_data(char *url, size_t *size) {
    char *comma = g_str_has_prefix(url, "data:") ? strchr(url, ',') : NULL;

    if (!comma || !g_strstr_len(url, comma - url, BASE64_MARK))
        return NULL;
    *size = 0;
    return strlen(comma + 1) > 1 ? g_base64_decode_inplace(comma + 1, size) : (void *)comma;
}
