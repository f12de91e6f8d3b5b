#include "daemon/codemap/event.h"
#include "daemon/runtime/dart/dart.h"

#define STUB_MARK "[Stub] "
#define TOP_LEVEL "::_"
#define PRIVATE_KEY_DIGITS_MIN 7

/* The VM's marks before a name, which come in this order. */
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

/* "[Stub] Allocate Foo", or the type or the class that the stub is for. */
static bool parse_stub(const char *name, struct code *code) {
    static const char *const starts[] = {STUB_MARK, "TypeTestingStub_", "Library:'"};

    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++)
        if (g_str_has_prefix(name, starts[i])) {
            dart_name_stub(code, i ? name : name + strlen(STUB_MARK), "");
            return true;
        }
    return false;
}

void dart_name_stub(struct code *code, const char *kind, const char *subject) {
    g_autofree char *name = g_strconcat(DART_STUB_PREFIX, kind, subject, NULL);

    code->owner.name = code_string(name, strlen(name));
    code->tier = PROFILE_TIER_STUB;
}

static bool has_private_key(const char *name) {
    const char *mark = strchr(name, '@');

    return mark && strspn(mark + 1, "0123456789") >= PRIVATE_KEY_DIGITS_MIN;
}

/*
 * A library, a class and a function are joined by underscores, which they may also hold, so they
 * are not taken apart. A name with nothing particular to Dart is left as it is in both tiers.
 */
bool dart_parse_name(const char *name, size_t length, struct code *code) {
    bool is_optimized =
        length > 1 && name[0] == '*' && (g_ascii_isalpha(name[1]) || strchr("_:", name[1]));
    g_autofree char *whole = g_strndup(name + is_optimized, length - is_optimized);
    bool is_top_level = g_str_has_prefix(whole, TOP_LEVEL);
    bool is_marked = is_top_level || has_private_key(whole) || strstr(whole, "_" TOP_LEVEL) ||
                     g_str_has_prefix(whole, "dart.");
    if (parse_stub(whole, code))
        return true;
    if (!is_marked && !is_optimized)
        return false;

    g_autoptr(GString) text = g_string_new(is_marked ? NULL : whole);
    const char *own = whole + (is_top_level ? strlen(TOP_LEVEL) : 0);
    if (is_marked)
        dart_append_name(text, own, strlen(own));
    code->owner.name = code_string(text->str, text->len);
    code->tier = is_optimized ? PROFILE_TIER_OPTIMIZED : PROFILE_TIER_BASELINE;
    return true;
}
