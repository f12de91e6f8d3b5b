#include "daemon/runtime/hotspot/names.h"

#include <glib.h>
#include <string.h>

#include "lib/runtime/jvm.h"

#define C_STRING_MAX 128
#define PAGE_BYTES 4096
#define HIDDEN_MARK "+0x"

char *hotspot_c_string(struct memory *memory, uint64_t address) {
    char text[C_STRING_MAX];
    /* The next page may be unmapped, so it is read only if the text runs into it. */
    size_t first = MIN(sizeof(text), PAGE_BYTES - address % PAGE_BYTES);

    memory_read(memory, address, text, first);
    if (first < sizeof(text) && !memchr(text, '\0', first))
        memory_read(memory, address + first, text + first, sizeof(text) - first);
    return g_strndup(text, sizeof(text));
}

/* Class files spell a character beyond the first plane as two surrogates of three bytes each. */
static char *to_utf8(const char *text) {
    if (g_str_is_ascii(text))
        return g_strdup(text);

    g_autofree gunichar2 *units = g_new(gunichar2, strlen(text) + 1);
    glong count = 0;

    for (const guchar *at = (const guchar *)text; *at;) {
        int more = *at >= 0xe0 ? 2 : *at >= 0xc0;
        unsigned unit = *at & (more ? 0x3f >> more : 0x7f);

        if (*at >= 0xf0 || (*at++ & 0xc0) == 0x80)
            return NULL;
        for (; more; more--) {
            if ((*at & 0xc0) != 0x80)
                return NULL;
            unit = unit << 6 | (*at++ & 0x3f);
        }
        units[count++] = unit ?: 0xfffd;
    }
    return g_utf16_to_utf8(units, count, NULL, NULL, NULL);
}

/* The JVM makes a hidden class's name unique by adding its address. */
static size_t length_without_address(const char *class) {
    const char *mark = g_strrstr(class, HIDDEN_MARK);
    const char *digits = mark ? mark + strlen(HIDDEN_MARK) : NULL;

    return mark && !digits[strspn(digits, "0123456789abcdef")] ? (size_t)(mark - class)
                                                               : strlen(class);
}

/* Appends the type at `descriptor` without its package. Returns what follows it, or NULL. */
static const char *append_type(GString *name, const char *descriptor) {
    size_t dimensions = strspn(descriptor, "[");
    const char *type = descriptor + dimensions;
    const char *last = *type == 'L' ? strchr(type, ';') : type;

    if (jvm_primitive_name(*type)) {
        g_string_append(name, jvm_primitive_name(*type));
    } else if (*type == 'L' && last) {
        const char *before = memrchr(type, '/', last - type) ?: type;

        g_string_append_len(name, before + 1, last - before - 1);
    } else {
        return NULL;
    }
    while (dimensions--)
        g_string_append(name, "[]");
    return last + 1;
}

char *hotspot_method_name(const char *class, const char *method, const char *descriptor) {
    if (!*class || !*method || *descriptor != '(')
        return NULL;

    g_autoptr(GString) name = g_string_new_len(class, (gssize)length_without_address(class));
    g_strdelimit(name->str, "/", '.');
    g_string_append_printf(name, ".%s(", method);
    for (const char *at = descriptor + 1; *at != ')';) {
        if (at != descriptor + 1)
            g_string_append(name, ", ");
        at = append_type(name, at);
        if (!at)
            return NULL;
    }
    return to_utf8(g_string_append_c(name, ')')->str);
}

char *hotspot_source_path(const char *class, const char *file) {
    const char *slash = strrchr(class, '/');
    g_autofree char *path =
        g_strdup_printf("%.*s%s", slash ? (int)(slash + 1 - class) : 0, class, file);

    return to_utf8(path);
}
