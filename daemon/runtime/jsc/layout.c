/*
 * A field is the first word that has the right kind of value in most of some objects of a class:
 * the process runs on, so a few may be half made or just freed. The functions are the engine's
 * builtins, which every process has, and whose text and names are known.
 */
#include "daemon/runtime/jsc/layout.h"

#include <errno.h>

#include "lib/base/clock.h"

#define EXAMPLES_MAX 16
#define SCRIPTS_MAX 256 /* CodeBlocks that are asked for a script with a URL */

/* How far into each object a search goes. */
#define GLOBAL_REACH 4096
#define FUNCTION_REACH 32
#define EXECUTABLE_REACH 128
#define PROVIDER_REACH 192

#define URL_SIZE 40
#define URL_IS_VALID 1
#define URL_SCHEME_END_SHIFT 6

#define SECONDS_MIN 1e-3
#define SECONDS_MAX 1e10
#define STRING_COUNT_MAX (1U << 24)
#define STRING_TRIAL 16
#define BUILTIN_OPENING "(*function *("
#define BUILTIN_OPENING_MAX 32

struct search {
    const struct jsc_heap *heap;
    struct memory *memory;
    struct jsc_layout *layout;
};

struct examples {
    uint64_t objects[EXAMPLES_MAX];
    size_t count;
};

typedef bool field_test(struct search *search, uint64_t field);

static uint64_t at(const struct search *search, uint64_t field) {
    return jsc_field(search->memory, field, 0);
}

static void add_example(struct examples *examples, uint64_t object) {
    if (examples->count < EXAMPLES_MAX)
        examples->objects[examples->count++] = object;
}

static bool mostly(struct search *search, const struct examples *examples, size_t offset,
                   field_test *test) {
    size_t failed = 0;

    for (size_t i = 0; i < examples->count && 2 * failed < examples->count; i++)
        failed += !test(search, examples->objects[i] + offset);
    return 2 * failed < examples->count;
}

/* Returns 0 if there is none: that is where a header is. */
static uint8_t find_field(struct search *search, const struct examples *examples, size_t reach,
                          field_test *test) {
    for (size_t offset = JSC_WORD; offset < reach; offset += JSC_WORD)
        if (mostly(search, examples, offset, test))
            return (uint8_t)offset;
    return 0;
}

static uint8_t type_of(const struct search *search, uint64_t cell) {
    return (uint8_t)(at(search, cell) >> JSC_CELL_TYPE_SHIFT);
}

static bool has_cell(struct search *search, uint64_t field) {
    return jsc_is_a(search->heap, at(search, field), "?*");
}

static bool has_executable(struct search *search, uint64_t field) {
    return jsc_is_a(search->heap, at(search, field), "*Executable");
}

static bool has_unlinked(struct search *search, uint64_t field) {
    return jsc_is_a(search->heap, at(search, field), "UnlinkedFunctionExecutable");
}

static bool has_code(struct search *search, uint64_t field) {
    struct jsc_block block = {.code = at(search, field)};
    uint64_t entry = jsc_field(search->memory, block.code, JSC_CODE_ENTRY);

    return jsc_locate(search->memory, &block) &&
           (jsc_in(search->layout->pool, entry) ||
            (block.tier == JSC_LLINT && jsc_in(search->layout->interpreter, entry)));
}

static bool has_time(struct search *search, uint64_t field) {
    uint64_t bits = at(search, field);
    double seconds;

    memcpy(&seconds, &bits, sizeof(seconds));
    return seconds > SECONDS_MIN && seconds < SECONDS_MAX;
}

static bool has_string(struct search *search, uint64_t field) {
    uint64_t string = at(search, field);
    g_autofree char *text = jsc_field32(search->memory, string, 0) < STRING_COUNT_MAX
                                ? jsc_string_part(search->memory, string, 0, STRING_TRIAL)
                                : NULL;

    return text && g_unichar_isprint(g_utf8_get_char(text));
}

/* A builtin is the whole of "(function (...) {...})", and starts at its parameters. */
static bool spans_builtin(struct search *search, uint64_t source, uint64_t text) {
    uint64_t span = at(search, source + JSC_SOURCE_SPAN);
    uint64_t place = at(search, source + JSC_SOURCE_PLACE);
    uint32_t start = (uint32_t)span, end = span >> 32, line = (uint32_t)place, column = place >> 32;

    if (line || column > BUILTIN_OPENING_MAX || column > start || start >= end)
        return false;

    g_autofree char *opening = jsc_string_part(search->memory, text, start - column, column + 1);
    g_autofree char *closing = jsc_string_part(search->memory, text, end - 1, 2);
    return opening && g_pattern_match_simple(BUILTIN_OPENING, opening) &&
           g_strcmp0(closing, "})") == 0;
}

/* The first that passes also settles where a provider has its text. */
static bool has_source(struct search *search, uint64_t field) {
    uint64_t provider = at(search, field);
    uint8_t *known = &search->layout->provider_text;

    for (size_t offset = 0; !*known && jsc_is_pointer(provider) && offset < PROVIDER_REACH;
         offset += JSC_WORD)
        if (spans_builtin(search, field, at(search, provider + offset)))
            *known = (uint8_t)offset;
    return *known && spans_builtin(search, field, at(search, provider + *known));
}

static bool find_block_fields(struct search *search, const struct examples *blocks) {
    struct jsc_layout *layout = search->layout;

    layout->block_type = type_of(search, blocks->objects[0]);
    layout->block_global = find_field(search, blocks, JSC_BLOCK_SIZE_MAX, has_cell);
    layout->block_executable = find_field(search, blocks, JSC_BLOCK_SIZE_MAX, has_executable);
    layout->block_code = find_field(search, blocks, JSC_BLOCK_SIZE_MAX, has_code);
    layout->block_born = find_field(search, blocks, JSC_BLOCK_SIZE_MAX, has_time);
    layout->block_last = MAX(layout->block_executable, MAX(layout->block_code, layout->block_born));
    return layout->block_executable && layout->block_code && layout->block_born;
}

/* A CodeBlock's first cell is its global object, which holds some builtins. */
static struct examples gather_builtins(struct search *search, const struct examples *blocks) {
    uint64_t global = at(search, blocks->objects[0] + search->layout->block_global);
    struct examples executables = {0};

    for (size_t i = 0; i < GLOBAL_REACH && executables.count < EXAMPLES_MAX; i += JSC_WORD) {
        uint64_t function = at(search, global + i);

        if (!jsc_is_a(search->heap, function, "Function"))
            continue;
        for (size_t j = JSC_WORD; j < FUNCTION_REACH; j += JSC_WORD)
            if (jsc_is_a(search->heap, at(search, function + j), "FunctionExecutable"))
                add_example(&executables, at(search, function + j));
    }
    return executables;
}

static bool find_name(struct search *search, const struct examples *executables) {
    struct jsc_layout *layout = search->layout;
    struct examples unlinked = {0};

    for (size_t i = 0; i < executables->count; i++)
        add_example(&unlinked, at(search, executables->objects[i] + layout->executable_unlinked));
    layout->unlinked_name = find_field(search, &unlinked, EXECUTABLE_REACH, has_string);
    /* The name as written comes first, then one that an assignment may have given. */
    if (mostly(search, &unlinked, layout->unlinked_name + JSC_WORD, has_string))
        layout->unlinked_name += JSC_WORD;

    for (size_t i = 0; i < unlinked.count; i++) {
        g_autofree char *name =
            jsc_string_part(search->memory, at(search, unlinked.objects[i] + layout->unlinked_name),
                            0, BUILTIN_OPENING_MAX);

        if (g_strcmp0(name, "[Symbol.hasInstance]") == 0 ||
            g_strcmp0(name, "performProxyObjectGet") == 0)
            return true;
    }
    return false;
}

static bool find_function_fields(struct search *search, const struct examples *blocks) {
    struct jsc_layout *layout = search->layout;
    struct examples builtins = gather_builtins(search, blocks);

    layout->function_type = type_of(search, builtins.objects[0]);
    layout->executable_source = find_field(search, &builtins, EXECUTABLE_REACH, has_source);
    layout->executable_unlinked = find_field(search, &builtins, EXECUTABLE_REACH, has_unlinked);
    return layout->executable_source && layout->executable_unlinked && find_name(search, &builtins);
}

/* A parsed URL: its text, then its flags and the end of its scheme. */
static bool has_origin(struct search *search, uint64_t field) {
    uint64_t parts = at(search, field + JSC_WORD);
    g_autofree char *colon = parts & URL_IS_VALID
                                 ? jsc_string_part(search->memory, at(search, field),
                                                   (uint32_t)parts >> URL_SCHEME_END_SHIFT, 1)
                                 : NULL;

    return g_strcmp0(colon, ":") == 0;
}

/* After the origin comes a row of strings, any of which may be absent. The URL is the first. */
static bool find_script_fields(struct search *search, const GArray *blocks) {
    struct jsc_layout *layout = search->layout;
    uint64_t previous = 0;

    layout->provider_url = layout->provider_text;
    for (guint i = 0; i < blocks->len; i++) {
        uint64_t block = g_array_index(blocks, uint64_t, i);
        uint64_t provider =
            at(search, at(search, block + layout->block_executable) + layout->executable_source);
        struct examples one = {{provider}, provider != previous};
        uint8_t origin = find_field(search, &one, layout->provider_url, has_origin);

        for (size_t offset = origin + URL_SIZE; origin && offset < layout->provider_url;
             offset += JSC_WORD) {
            if (has_string(search, provider + offset)) {
                layout->provider_origin = origin;
                layout->provider_url = (uint8_t)offset;
            }
        }
        previous = provider;
    }
    return layout->provider_origin;
}

/* A block is listed from its first moment, and is no example until it has been given its code. */
static bool is_young(struct search *search, const struct examples *blocks) {
    const double settled = 1;
    uint64_t bits = at(search, blocks->objects[0] + search->layout->block_born);
    double born;

    memcpy(&born, &bits, sizeof(born));
    return search->layout->block_born && ABS((double)clock_now() / NS_PER_S - born) < settled;
}

int jsc_find_layout(const struct jsc_heap *heap, uint64_t blocks, struct jsc_layout *layout,
                    const char **problem) {
    struct search search = {heap, heap->memory, layout};
    g_autoptr(GArray) all = jsc_set_members(heap->memory, at(&search, blocks), SCRIPTS_MAX);
    struct examples examples = {0};

    for (guint i = 0; i < all->len && examples.count < EXAMPLES_MAX; i++)
        if (jsc_is_a(heap, g_array_index(all, uint64_t, i), "*CodeBlock"))
            add_example(&examples, g_array_index(all, uint64_t, i));
    if (!examples.count)
        return -EAGAIN;

    if (!find_block_fields(&search, &examples))
        *problem = "its code is not laid out in a known way";
    else if (!find_function_fields(&search, &examples))
        *problem = "its functions are not laid out in a known way";
    else
        return find_script_fields(&search, all) ? 0 : -EAGAIN;
    /* One that has gone meanwhile has nothing to refuse. */
    return is_young(&search, &examples) || !jsc_is_a(heap, examples.objects[0], "*CodeBlock")
               ? -EAGAIN
               : -ENOTSUP;
}
