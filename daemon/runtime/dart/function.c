#include "daemon/runtime/dart/function.h"

#include "daemon/runtime/dart/dart.h"

#define KIND_MASK 31
#define NESTING_MAX 32
#define LINES_MAX (4 << 20)
#define TOP_LEVEL "::"

enum kind {
    KIND_CLOSURE = 1,
    KIND_TEAR_OFF = 2,
    KIND_CONSTRUCTOR = 5,
    KIND_FIELD_GETTER = 6,
    KIND_STATIC_FIELD_GETTER = 8,
    KIND_FIELD_INITIALIZER = 9,
    KIND_TEAR_OFF_MAKER = 10,
    KIND_NO_SUCH_METHOD = 11,
    KIND_FIELD_CALLER = 12,
    KIND_DYNAMIC_FORWARDER = 14,
};

/* What the compiler makes has the name and the place of the function that it is made for. */
static const char *const suffixes[KIND_MASK + 1] = {
    [KIND_TEAR_OFF] = " (tear-off)",
    [KIND_FIELD_INITIALIZER] = " (initializer)",
    [KIND_TEAR_OFF_MAKER] = " (making a tear-off)",
    [KIND_NO_SUCH_METHOD] = " (noSuchMethod)",
    [KIND_FIELD_CALLER] = " (call of a field)",
    [KIND_DYNAMIC_FORWARDER] = " (dynamic call)",
};

static enum kind kind_of(struct memory *memory, uint64_t function) {
    return dart_word(memory, dart_expect(memory, function, DART_FUNCTION), DART_FUNCTION_KIND) &
           KIND_MASK;
}

static void append_string(struct memory *memory, GString *text, uint64_t string) {
    g_autofree char *name = dart_string(memory, string);

    dart_append_name(text, name, strlen(name));
}

void dart_append_class(struct memory *memory, GString *text, uint64_t class) {
    if (dart_class_id(memory, class) == DART_PATCH_CLASS)
        class = dart_word(memory, class, DART_PATCH_CLASS_CLASS);
    append_string(memory, text,
                  dart_word(memory, dart_expect(memory, class, DART_CLASS), DART_CLASS_NAME));
}

static void append_function(struct memory *memory, GString *text, uint64_t function, int depth) {
    enum kind kind = kind_of(memory, function);
    uint64_t name = dart_word(memory, function, DART_FUNCTION_NAME);
    uint64_t data = dart_word(memory, function, DART_FUNCTION_DATA);

    if (kind == KIND_CLOSURE) {
        dart_expect(memory, data, DART_CLOSURE_DATA);
        if (depth < NESTING_MAX && !memory->failed)
            append_function(memory, text, dart_word(memory, data, DART_CLOSURE_DATA_PARENT),
                            depth + 1);
        g_string_append_c(text, '.');
    } else if (kind == KIND_CONSTRUCTOR) { /* its own name starts with its class's */
        g_string_append(text, "new ");
    } else {
        dart_append_class(memory, text, dart_word(memory, function, DART_FUNCTION_OWNER));
        if (strcmp(text->str, TOP_LEVEL) == 0)
            g_string_truncate(text, 0);
        else
            g_string_append_c(text, '.');
    }
    append_string(memory, text, name);
    if (!depth)
        g_string_append(text, suffixes[kind] ?: "");
}

/* Returns null for a function that has no source. */
static uint64_t script_of(struct memory *memory, uint64_t function) {
    for (int depth = 0; depth < NESTING_MAX; depth++) {
        enum kind kind = kind_of(memory, function);
        uint64_t owner = dart_word(memory, function, DART_FUNCTION_OWNER);
        uint64_t data = dart_word(memory, function, DART_FUNCTION_DATA);

        if (kind >= KIND_FIELD_GETTER && kind <= KIND_STATIC_FIELD_GETTER)
            owner = dart_word(memory, dart_expect(memory, data, DART_FIELD), DART_FIELD_OWNER);
        if (kind == KIND_DYNAMIC_FORWARDER)
            function = data;
        else if (dart_class_id(memory, owner) == DART_PATCH_CLASS)
            return dart_word(memory, owner, DART_PATCH_CLASS_SCRIPT);
        else if (kind == KIND_CLOSURE || kind == KIND_TEAR_OFF)
            function = dart_word(memory, data, DART_CLOSURE_DATA_PARENT);
        else
            return dart_word(memory, dart_expect(memory, owner, DART_CLASS), DART_CLASS_SCRIPT);
    }
    memory->failed = true;
    return 0;
}

/* A path if it is a file, or else what a program would import, such as dart:core/list.dart. */
static char *name_script(struct memory *memory, uint64_t script) {
    g_autofree char *resolved =
        dart_string(memory, dart_word(memory, script, DART_SCRIPT_RESOLVED_URL));
    g_autofree char *name = g_filename_from_uri(resolved, NULL, NULL)
                                ?: dart_string(memory, dart_word(memory, script, DART_SCRIPT_URL));

    return code_string(name, strlen(name));
}

static GArray *read_line_starts(struct memory *memory, uint64_t list) {
    uint32_t id = dart_class_id(memory, list) / DART_LIST_VARIANTS * DART_LIST_VARIANTS;
    size_t width = id == DART_UINT16_LIST ? sizeof(uint16_t) : sizeof(uint32_t);
    GArray *starts = g_array_new(FALSE, FALSE, sizeof(uint32_t));

    if (id != DART_UINT16_LIST && id != DART_UINT32_LIST)
        return starts;

    uint64_t count = dart_count(memory, list, DART_LIST_LENGTH);
    count = MIN(count, LINES_MAX);
    g_autofree void *bytes =
        memory_copy(memory, dart_word(memory, list, DART_LIST_DATA), count * width);
    for (struct cursor rest = cursor_over(bytes, bytes ? count * width : 0); cursor_left(&rest);)
        g_array_append_val(starts, (uint32_t){(uint32_t)cursor_uint(&rest, width)});
    return starts;
}

void dart_locate(const GArray *line_starts, int32_t position, uint32_t *line, uint32_t *column) {
    uint32_t low = 0, high = position >= 0 && line_starts ? line_starts->len : 0;

    while (low < high) {
        uint32_t middle = (low + high) / 2;

        if (g_array_index(line_starts, uint32_t, middle) <= (uint32_t)position)
            low = middle + 1;
        else
            high = middle;
    }
    *line = low;
    *column = low ? (uint32_t)position - g_array_index(line_starts, uint32_t, low - 1) + 1 : 0;
}

const GArray *dart_read_function(struct dart_reading *reading, uint64_t function,
                                 struct code_owner *owner) {
    struct memory *memory = reading->memory;
    g_autoptr(GString) name = g_string_new(NULL);

    append_function(memory, name, function, 0);
    owner->name = code_string(name->str, name->len);

    int32_t position = (int32_t)dart_word(memory, function, DART_FUNCTION_POSITION);
    enum kind kind = kind_of(memory, function);
    uint64_t script = script_of(memory, function);
    if (dart_class_id(memory, script) != DART_SCRIPT)
        return NULL;

    GArray *starts = g_hash_table_lookup(reading->scripts, (void *)script);
    if (!starts) {
        starts = read_line_starts(memory, dart_word(memory, script, DART_SCRIPT_LINE_STARTS));
        g_hash_table_insert(reading->scripts, (void *)script, starts);
    }
    owner->script = name_script(memory, script);
    /* A dispatcher has no place in the source, and says 0. */
    dart_locate(starts, kind == KIND_NO_SUCH_METHOD || kind == KIND_FIELD_CALLER ? -1 : position,
                &owner->line, &owner->column);
    return starts;
}
