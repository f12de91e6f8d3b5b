/* The same bytes as a source map, and as a script that names one. */
#include "client/sourcemap/script.h"
#include "client/sourcemap/url.h"
#include "tests/fuzz/fuzz.h"

#define BASE "/app/out/main.js"
#define LINES 4
#define COLUMNS 40
#define COLUMN_STEP 3

static void try_map(const void *text, size_t size) {
    struct map *map = text ? map_parse(text, size) : NULL;
    struct mapped found;

    if (!map)
        return;
    map_find_only_source(map, &found);
    for (struct position at = {0}; at.line < LINES; at.line++) {
        if (map_find_line(map, at.line, &found))
            g_free(url_of_source(found.root, found.source, BASE));
        for (at.column = 0; at.column < COLUMNS; at.column += COLUMN_STEP)
            if (map_find(map, at, &found))
                g_assert_true(found.start <= at.column && strlen(found.name ?: "") <= size);
    }
    map_free(map);
}

static void try_script(const uint8_t *data, size_t size) {
    char *text = memcpy(g_malloc0(size + 1), data, size);
    char *url = script_cut_link(text, &size);
    uint32_t column;

    if (url) {
        size_t length = 0;

        g_free(url_to_path(url, BASE));
        const void *content = url_decode_data(url, &length);
        try_map(content, length);
    }

    struct script *script = script_new(text, size);
    for (struct position at = {0}; at.line < LINES; at.line++)
        for (at.column = 0; at.column < COLUMNS; at.column += COLUMN_STEP) {
            script_is_one_phrase(script, at.column / 2, at);
            script_find_name(script, at, "work", &column);
        }
    script_free(script);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    try_map(data, size);
    try_script(data, size);
    return 0;
}
