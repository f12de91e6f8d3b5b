#include "client/sourcemap/script.h"

#include <string.h>

#include "lib/base/bisect.h"
#include "lib/base/text.h"

#define LINK_KEY "sourceMappingURL="
#define MARK_SPACING 1024 /* bytes */
#define HEAD_MAX 256      /* bytes from a function's name to its parameters */

/* V8 places a function at its parameters, or at the start of an arrow function or a class. */
#define WORD "\\w$#\\x80-\\xff"
#define HEAD_PATTERN                                                                               \
    "(?<![." WORD "])([" WORD "]++)\\s*"                                                           \
    "(?:[=:]\\s*(?:async\\s*)?(?:function\\s*\\*?\\s*|class\\s*)?)?"                               \
    "(?:(?:extends\\s+[." WORD "]+\\s*)?\\{\\s*constructor\\s*)?\\z"

struct mark {
    size_t offset;
    struct position position;
};

struct script {
    char *text;
    size_t size;
    GArray *marks; /* so that a position in a line of megabytes is quick to find */
    GRegex *head;
};

/* The URL, if the comment that ends `line` has one. Quotes mean that it is part of a string. */
static char *find_link(char *line) {
    char *url = NULL;
    char opener = 0;

    for (char *key = line; (key = strstr(key, LINK_KEY)); key += strlen(LINK_KEY)) {
        const char *mark = key;

        while (mark > line && g_ascii_isspace(mark[-1]))
            mark--;
        if (mark - line >= 3 && mark[-3] == '/' && strchr("/*", mark[-2]) &&
            strchr("#@", mark[-1])) {
            url = key + strlen(LINK_KEY);
            opener = mark[-2];
        }
    }
    if (!url || strpbrk(url, "\"'`"))
        return NULL;

    char *end = opener == '*' ? strstr(url, "*/") : NULL;
    if (end)
        *end = '\0';
    return g_strchomp(url);
}

/* Sets *line to the last one that it looked at. */
static char *find_last_link(char *text, size_t size, char **line) {
    for (char *end = text + size;;) {
        char *newline = memrchr(text, '\n', (size_t)(end - text));
        char *url = find_link(*line = newline ? newline + 1 : text);
        const char *start = *line + strspn(*line, " \t\r");

        if (url || !newline || (*start && !g_str_has_prefix(start, "//")))
            return url;
        *(end = newline) = '\0';
    }
}

char *script_cut_link(char *text, size_t *size) {
    char *url = find_last_link(text, *size, &(char *){NULL});

    if (url) {
        *size = (size_t)(url - text) - 1;
        text[*size] = '\0';
    }
    return url;
}

bool script_peek_link(char *end, size_t size, char **url) {
    char *line;

    *url = find_last_link(end, size, &line);
    return line != end;
}

/* JavaScript also ends a line at a lone CR, U+2028 and U+2029. */
static bool ends_line(const char *at) {
    return *at == '\n' || (*at == '\r' && at[1] != '\n') ||
           (*at == '\xe2' && at[1] == '\x80' && (at[2] == '\xa8' || at[2] == '\xa9'));
}

static bool continues_character(char byte) {
    return (byte & 0xc0) == 0x80;
}

/* The UTF-16 code units that a byte of UTF-8 starts. */
static uint32_t units(char byte) {
    return continues_character(byte) ? 0 : (byte & 0xf8) == 0xf0 ? 2 : 1;
}

static void step(const struct script *script, struct mark *mark) {
    const char *at = script->text + mark->offset++;

    if (ends_line(at))
        mark->position = (struct position){mark->position.line + 1, 0};
    else
        mark->position.column += units(*at);
}

bool script_has_bom(const struct script *script) {
    return g_str_has_prefix(script->text, TEXT_BOM);
}

struct script *script_new(char *text, size_t size) {
    struct script *script = g_new(struct script, 1);

    script->text = g_realloc(text, size + 1);
    script->size = size;
    script->marks = g_array_new(false, false, sizeof(struct mark));
    script->head = g_regex_new(HEAD_PATTERN, G_REGEX_RAW, 0, NULL);

    struct mark mark = {script_has_bom(script) ? strlen(TEXT_BOM) : 0};
    do {
        g_array_append_val(script->marks, mark);
        for (size_t end = MIN(size, mark.offset + MARK_SPACING); mark.offset < end;)
            step(script, &mark);
    } while (mark.offset < size);
    return script;
}

void script_free(struct script *script) {
    if (!script)
        return;
    g_free(script->text);
    g_array_unref(script->marks);
    g_regex_unref(script->head);
    g_free(script);
}

/* Returns NULL if the text has no such position. */
static const char *text_at(const struct script *script, struct position position) {
    const struct mark *marks = (void *)script->marks->data;
    /* The first is at the start of the text. */
    struct mark mark = marks[bisect(script->marks->len - 1, i,
                                    position_compare(marks[i + 1].position, position) <= 0)];

    while (mark.offset < script->size && (position_compare(mark.position, position) < 0 ||
                                          continues_character(script->text[mark.offset])))
        step(script, &mark);
    return position_compare(mark.position, position) == 0 ? script->text + mark.offset : NULL;
}

bool script_is_one_phrase(const struct script *script, uint32_t column, struct position end) {
    const char *from = text_at(script, (struct position){end.line, column});
    const char *to = text_at(script, end);

    if (!from || !to)
        return false;
    while (from < to && !strchr(";{}", *from))
        from++;
    return from == to;
}

bool script_find_name(const struct script *script, struct position at, const char *name,
                      uint32_t *column) {
    const char *end = text_at(script, at);
    const char *start = text_at(script, (struct position){at.line, 0});
    g_autoptr(GMatchInfo) match = NULL;
    int first, last;

    if (!start || !end)
        return false;
    if (end - start > HEAD_MAX)
        start = end - HEAD_MAX;
    if (!g_regex_match_full(script->head, start, end - start, 0, 0, &match, NULL) ||
        !g_match_info_fetch_pos(match, 1, &first, &last) ||
        strlen(name) != (size_t)(last - first) || !g_str_has_prefix(start + first, name))
        return false;

    *column = at.column;
    for (start += first; start < end; start++)
        *column -= units(*start);
    return true;
}
