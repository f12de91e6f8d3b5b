#include "client/sourcemap/map.h"

#include "client/sourcemap/scan.h"
#include "lib/base/bisect.h"
#include "lib/base/text.h"
#include "lib/base/vlq.h"
#include "lib/profile/model.h"

#define VERSION 3
#define NESTING_MAX 4 /* of index maps */
#define NONE UINT32_MAX
#define STRING_CHUNK_BYTES 4096
#define GUARD ")]}" /* starts a line that keeps a browser from running the file */

struct segment {
    struct position generated, original;
    uint32_t source, name; /* or NONE */
};

struct source {
    const char *root, *name; /* `name` is NULL if the map does not know it */
};

struct map {
    GArray *segments; /* by rising generated position */
    GArray *sources;
    GPtrArray *names;
    GStringChunk *strings;
    size_t string_bytes;
    bool unsorted;
};

/* The numbers of a segment, in order. It has the first, the first four, or all of them. */
enum field {
    FIELD_COLUMN,
    FIELD_SOURCE,
    FIELD_ORIGINAL_LINE,
    FIELD_ORIGINAL_COLUMN,
    FIELD_NAME,
    FIELD_COUNT
};

/* A plain map, which may be one section of many. */
struct section {
    struct position offset;
    uint32_t first_source, first_name;
};

static int compare_segments(const void *a, const void *b) {
    return position_compare(((const struct segment *)a)->generated,
                            ((const struct segment *)b)->generated);
}

static const struct segment *segment_at(const struct map *map, size_t index) {
    return &g_array_index(map->segments, struct segment, index);
}

static bool add_segment(struct map *map, const struct segment *segment) {
    size_t count = map->segments->len;

    map->unsorted |= count && compare_segments(segment_at(map, count - 1), segment) > 0;
    return g_array_append_vals(map->segments, segment, 1)->len <= MAP_ITEMS_MAX;
}

static struct position shifted(struct position offset, struct position by) {
    return (struct position){offset.line + by.line, by.column + (by.line ? 0 : offset.column)};
}

static bool add_fields(struct map *map, const struct section *section, uint32_t line,
                       const uint32_t *fields, size_t count) {
    bool has_source = count > FIELD_SOURCE, has_name = count > FIELD_NAME;
    struct segment segment = {
        .generated = shifted(section->offset, (struct position){line, fields[FIELD_COLUMN]}),
        .original = {fields[FIELD_ORIGINAL_LINE], fields[FIELD_ORIGINAL_COLUMN]},
        .source = has_source ? section->first_source + fields[FIELD_SOURCE] : NONE,
        .name = has_name ? section->first_name + fields[FIELD_NAME] : NONE,
    };

    if (has_source && (count <= FIELD_ORIGINAL_COLUMN || segment.source >= map->sources->len))
        return false;
    return (!has_name || segment.name < map->names->len) && add_segment(map, &segment);
}

static bool at_separator(const struct cursor *in) {
    return !cursor_left(in) || in->data[in->offset] == ',' || in->data[in->offset] == ';';
}

static bool add_mappings(struct map *map, const struct section *section, struct cursor in) {
    uint32_t fields[FIELD_COUNT] = {0};
    uint32_t line = 0;

    while (cursor_left(&in)) {
        size_t count = 0;

        while (count < FIELD_COUNT && !at_separator(&in))
            vlq_add(&in, &fields[count++]);
        if (!at_separator(&in) || (count && !add_fields(map, section, line, fields, count)))
            return false;
        if (cursor_left(&in) && cursor_u8(&in) == ';') {
            line++;
            fields[FIELD_COLUMN] = 0;
        }
    }
    return !in.failed;
}

/* Returns NULL for what is not a string, or is an empty one. */
static const char *keep_string(struct map *map, struct cursor value) {
    struct cursor text = scan_string(value, map->strings);

    if (!cursor_left(&text))
        return NULL;
    map->string_bytes += text.size + 1;
    return g_string_chunk_insert_len(map->strings, (const char *)text.data,
                                     (gssize)MIN(text.size, PROFILE_NAME_MAX));
}

static bool add_sources(struct map *map, struct cursor sources, const char *root) {
    struct cursor list = scan_open(sources, '['), value;

    while (map->sources->len < MAP_ITEMS_MAX && scan_element(&list, &value))
        g_array_append_vals(map->sources, &(struct source){root, keep_string(map, value)}, 1);
    return !list.failed && map->sources->len < MAP_ITEMS_MAX;
}

static bool add_names(struct map *map, struct cursor names) {
    struct cursor list = scan_open(names, '['), value;

    while (map->names->len < MAP_ITEMS_MAX && scan_element(&list, &value))
        g_ptr_array_add(map->names, (char *)keep_string(map, value));
    return !names.size || (!list.failed && map->names->len < MAP_ITEMS_MAX);
}

static bool parse_offset(struct cursor object, struct position *offset) {
    static const char *const keys[] = {"line", "column", NULL};
    struct cursor values[2];

    return scan_members(object, keys, values) && scan_number(values[0], &offset->line) &&
           scan_number(values[1], &offset->column);
}

static bool add_map(struct map *map, struct cursor object, struct position offset, unsigned depth);

// NOLINTNEXTLINE(misc-no-recursion): NESTING_MAX bounds it
static bool add_sections(struct map *map, struct cursor sections, struct position offset,
                         unsigned depth) {
    static const char *const keys[] = {"offset", "map", NULL};
    struct cursor list = scan_open(sections, '['), section, values[2];

    while (scan_element(&list, &section)) {
        struct position inner;

        if (!scan_members(section, keys, values) || !parse_offset(values[0], &inner))
            return false;

        /* It ends the last stretch of the section before. */
        struct segment start = {shifted(offset, inner), .source = NONE, .name = NONE};
        if (!add_segment(map, &start) || !add_map(map, values[1], start.generated, depth + 1))
            return false;
    }
    return !list.failed;
}

// NOLINTNEXTLINE(misc-no-recursion): NESTING_MAX bounds it
static bool add_map(struct map *map, struct cursor object, struct position offset, unsigned depth) {
    enum {
        KEY_VERSION,
        KEY_SECTIONS,
        KEY_ROOT,
        KEY_SOURCES,
        KEY_NAMES,
        KEY_MAPPINGS,
        KEY_COUNT
    };
    static const char *const keys[KEY_COUNT + 1] = {"version", "sections", "sourceRoot",
                                                    "sources", "names",    "mappings"};
    const struct section section = {offset, map->sources->len, map->names->len};
    struct cursor values[KEY_COUNT];
    uint32_t version;

    if (depth > NESTING_MAX || !scan_members(object, keys, values) ||
        !scan_number(values[KEY_VERSION], &version) || version != VERSION)
        return false;
    if (values[KEY_SECTIONS].size)
        return add_sections(map, values[KEY_SECTIONS], offset, depth);
    return add_sources(map, values[KEY_SOURCES], keep_string(map, values[KEY_ROOT]) ?: "") &&
           add_names(map, values[KEY_NAMES]) &&
           add_mappings(map, &section, scan_string(values[KEY_MAPPINGS], map->strings));
}

static bool take_prefix(struct cursor *in, const char *prefix) {
    size_t length = strlen(prefix);

    return cursor_left(in) >= length && memcmp(in->data + in->offset, prefix, length) == 0 &&
           cursor_bytes(in, length);
}

struct map *map_parse(const void *text, size_t size) {
    struct map *map = g_new0(struct map, 1);
    struct cursor in = cursor_over(text, size);

    map->segments = g_array_new(false, false, sizeof(struct segment));
    map->sources = g_array_new(false, false, sizeof(struct source));
    map->names = g_ptr_array_new();
    map->strings = g_string_chunk_new(STRING_CHUNK_BYTES);

    take_prefix(&in, TEXT_BOM);
    if (take_prefix(&in, GUARD))
        while (cursor_left(&in) && in.data[in.offset] != '{')
            cursor_u8(&in);
    if (!add_map(map, in, (struct position){0}, 0)) {
        map_free(map);
        return NULL;
    }
    if (map->unsorted)
        g_array_sort(map->segments, compare_segments);
    return map;
}

void map_free(struct map *map) {
    if (!map)
        return;
    g_array_unref(map->segments);
    g_array_unref(map->sources);
    g_ptr_array_unref(map->names);
    g_string_chunk_free(map->strings);
    g_free(map);
}

size_t map_cost(const struct map *map) {
    return map->segments->len * sizeof(struct segment) + map->sources->len * sizeof(struct source) +
           map->names->len * sizeof(char *) + map->string_bytes;
}

/* How many segments start at or before `position`. */
static size_t count_up_to(const struct map *map, struct position position) {
    return bisect(map->segments->len, i,
                  position_compare(segment_at(map, i)->generated, position) <= 0);
}

static bool describe(const struct map *map, const struct segment *segment, struct mapped *found) {
    if (segment->source == NONE)
        return false;

    const struct source *source = &g_array_index(map->sources, struct source, segment->source);
    *found =
        (struct mapped){segment->generated.column, source->root, source->name, segment->original,
                        segment->name == NONE ? NULL : map->names->pdata[segment->name]};
    return source->name != NULL;
}

bool map_find(const struct map *map, struct position generated, struct mapped *found) {
    size_t count = count_up_to(map, generated);

    return count && segment_at(map, count - 1)->generated.line == generated.line &&
           describe(map, segment_at(map, count - 1), found);
}

bool map_find_line(const struct map *map, uint32_t line, struct mapped *found) {
    const struct segment *first = NULL;

    for (size_t i = count_up_to(map, (struct position){line, UINT32_MAX}); i > 0; i--) {
        const struct segment *segment = segment_at(map, i - 1);

        if (segment->generated.line != line)
            break;
        if (segment->source == NONE)
            continue;
        if (first &&
            (segment->source != first->source || segment->original.line != first->original.line))
            return false;
        first = segment;
    }
    return first && describe(map, first, found);
}

bool map_find_only_source(const struct map *map, struct mapped *found) {
    return map->sources->len == 1 && describe(map, &(struct segment){.name = NONE}, found);
}
