#include "daemon/codemap/event.h"
#include "daemon/runtime/dart/dart.h"

/* The VM's marks before a name, which come in this order. An extension's members have their own. */
static const char *const marks[] = {"dyn:", "get:", "set:", "init:"};
#define SETTER_MARK "set:"

void dart_append_name(GString *text, const char *name, size_t length) {
    const char *end = name + length;
    bool is_setter = false;

    for (size_t i = 0; i < G_N_ELEMENTS(marks); i++)
        if ((size_t)(end - name) > strlen(marks[i]) &&
            memcmp(name, marks[i], strlen(marks[i])) == 0) {
            is_setter |= strcmp(marks[i], SETTER_MARK) == 0;
            name += strlen(marks[i]);
        }
    for (const char *at = name; at < end; at++) {
        if (*at == '@' && at + 1 < end && g_ascii_isdigit(at[1])) {
            while (at + 1 < end && g_ascii_isdigit(at[1]))
                at++;
        } else if (*at == '|' && at > name && at + 1 < end) { /* after an extension's name */
            g_string_append_c(text, '.');
        } else if (*at != '.' || at + 1 < end) { /* an unnamed constructor ends in a dot */
            g_string_append_c(text, *at);
        }
    }
    if (is_setter)
        g_string_append_c(text, '=');
}
