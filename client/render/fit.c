#include "client/render/fit.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

#define ELLIPSIS "…"
#define TEMPLATE_LEVELS_MAX 3 /* more would not fit on any line */

static size_t character_width(const char *text) {
    if (g_ascii_isprint(*text))
        return 1;

    gunichar c = g_utf8_get_char(text);

    return g_unichar_iszerowidth(c) ? 0 : g_unichar_iswide(c) ? 2 : 1;
}

size_t fit_width(const char *text) {
    size_t width = 0;

    for (; *text; text = g_utf8_next_char(text))
        width += character_width(text);
    return width;
}

char *fit_text(const char *text, size_t width) {
    if (fit_width(text) <= width)
        return g_strdup(text);

    const char *head = text, *tail = text + strlen(text);
    size_t left = width - 1;

    for (; left >= width / 2 + character_width(head); head = g_utf8_next_char(head))
        left -= character_width(head);
    for (; left >= character_width(g_utf8_prev_char(tail)); tail = g_utf8_prev_char(tail))
        left -= character_width(g_utf8_prev_char(tail));
    return g_strdup_printf("%.*s" ELLIPSIS "%s", (int)(head - text), text, tail);
}

char *fit_lines(const char *text, size_t width) {
    g_auto(GStrv) words = g_strsplit(text, " ", -1);
    GString *lines = g_string_new(NULL);
    size_t used = 0;

    for (char **whole = words; *whole; whole++) {
        g_autofree char *word = fit_text(*whole, width);
        bool fits = used + 1 + fit_width(word) <= width;

        if (whole != words) {
            g_string_append_c(lines, fits ? ' ' : '\n');
            used = fits ? used + 1 : 0;
        }
        g_string_append(lines, word);
        used += fit_width(word);
    }
    return g_string_free(lines, false);
}

/* The length of an operator's name at `text`, whose angle brackets do not nest; otherwise 0. */
static size_t operator_length(const char *text) {
    if (g_str_has_prefix(text, "operator"))
        return strlen("operator") + strspn(text + strlen("operator"), "<>=-");
    return g_str_has_prefix(text, "->") ? strlen("->") : 0;
}

/* Empties the angle brackets that lie inside `levels` others. */
static char *drop_arguments(const char *name, unsigned levels) {
    GString *out = g_string_new(NULL);
    unsigned depth = 0;

    while (*name) {
        size_t length = MAX(operator_length(name), 1);

        if (*name == '>' && depth > 0)
            depth--;
        if (depth <= levels)
            g_string_append_len(out, name, (gssize)length);
        if (*name == '<' && depth++ == levels)
            g_string_append(out, ELLIPSIS);
        name += length;
    }
    return g_string_free(out, false);
}

/* a.b.Class.method(types) gives up its packages, from the left, then its types. */
static char *fit_qualified(const char *name, size_t width) {
    const char *parameters = strchr(name, '(');
    const char *method = parameters ? g_strrstr_len(name, parameters - name, ".") : NULL;
    const char *kept = name;

    if (!method || memchr(name, ' ', method - name))
        return fit_text(name, width);
    for (const char *dot; fit_width(kept) >= width && (dot = memchr(kept, '.', method - kept));)
        kept = dot + 1;

    const char *cut = kept == name ? "" : ELLIPSIS;
    bool fits = fit_width(cut) + fit_width(kept) <= width || parameters[1] == ')';
    g_autofree char *rest = g_strdup_printf("%s%.*s%s", cut, (int)(parameters - kept), kept,
                                            fits ? parameters : "(" ELLIPSIS ")");
    return fit_text(rest, width);
}

char *fit_symbol(const char *name, size_t width) {
    g_autofree char *shorter = g_strdup(name);
    /* Rust's <Type as Trait>::method has its type in the outer brackets. */
    unsigned kept = name[0] == '<';

    for (unsigned levels = TEMPLATE_LEVELS_MAX; levels > kept && fit_width(shorter) > width;) {
        g_free(shorter);
        shorter = drop_arguments(name, --levels);
    }
    if (fit_width(shorter) <= width || kept)
        return fit_text(shorter, width);

    const char *scope = strstr(shorter, "::");
    if (!scope)
        return fit_qualified(shorter, width);

    /* A method says little without its class, so that stays. */
    const char *method = g_strrstr(shorter, "::");
    if (scope == method)
        return fit_text(shorter, width);
    for (const char *next;
         fit_width(scope) >= width && (next = strstr(scope + 2, "::")) && next < method;)
        scope = next;

    g_autofree char *rest = g_strconcat(ELLIPSIS, scope, NULL);
    return fit_text(fit_width(rest) <= width ? rest : scope + 2, width);
}
