#include "lib/base/text.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdbool.h>

#include "lib/base/fd.h"

#define FILE_MAX (64 << 10)

static bool steers_display(gunichar c) {
    /* Line and paragraph separators, then the bidirectional embeddings, overrides and isolates. */
    return (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069);
}

static bool is_plain(const char *text) {
    while (g_ascii_isprint(*text))
        text++;
    return !*text;
}

char *text_printable(const char *text) {
    if (is_plain(text))
        return g_strdup(text);

    g_autofree char *valid = g_utf8_make_valid(text, -1);
    GString *out = g_string_new(NULL);

    for (const char *p = valid; *p; p = g_utf8_next_char(p)) {
        gunichar c = g_utf8_get_char(p);

        if (g_unichar_iscntrl(c))
            g_string_append_printf(out, "\\x%02x", c);
        else if (steers_display(c))
            g_string_append_printf(out, "\\u%04x", c);
        else
            g_string_append_unichar(out, c);
    }
    return g_string_free(out, FALSE);
}

char *text_bytes(uint64_t bytes) {
    g_autofree char *size = g_format_size_full(bytes, G_FORMAT_SIZE_IEC_UNITS);
    GString *text = g_string_new(size);

    /* GLib's space is one that does not break, which widths in bytes and scripts would miss. */
    g_string_replace(text, "\u00a0", " ", 0);
    return g_string_free(text, FALSE);
}

int text_read_file(const char *path, char **text) {
    g_autofree char *bytes = g_malloc0(FILE_MAX + 1);
    auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    ssize_t size = fd < 0 ? -errno : fd_read_at(fd, bytes, FILE_MAX, 0);

    if (size < 0)
        return (int)size;
    if (size == FILE_MAX || strlen(bytes) != (size_t)size)
        return -EILSEQ;

    GString *lines =
        g_string_new(bytes + (g_str_has_prefix(bytes, TEXT_BOM) ? strlen(TEXT_BOM) : 0));
    g_string_replace(lines, "\r\n", "\n", 0);
    *text = g_strdelimit(g_string_free(lines, false), "\r", '\n');
    return 0;
}

const char *text_read_error(int result) {
    return result == -EILSEQ ? "it is not UTF-8 text of under 64 KiB" : g_strerror(-result);
}
