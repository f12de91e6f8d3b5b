/* Makes a struct code of what one of the collector's notes points to. The heap is hostile. */
#include "daemon/runtime/v8/function.h"
#include "daemon/runtime/v8/positions.h"
#include "daemon/runtime/v8/v8.h"
#include "lib/profile/vocabulary.h"

#define INTERPRETER_DATA_BYTECODE 8
#define WRAPPER_SHARED 8
#define BYTECODE_MAX (4U << 20)

/* Deoptimization data, in words from its optimization id. */
enum {
    DEOPT_OSR_OFFSET = -2,
    DEOPT_SHARED = 1,
    DEOPT_INLININGS,
    DEOPT_EXITS_START,
    DEOPT_N_EAGER,
    DEOPT_N_LAZY,
    DEOPT_ENTRIES,
};

#define DEOPT_EXIT_SIZE 4
#define INLININGS_MAX 1024

struct deopt_entry {
    uint64_t bytecode_offset;
    uint64_t translation;
    uint64_t return_offset;
};

struct inlining {
    uint64_t call;   /* a SourcePosition */
    int32_t literal; /* or -1 for the function that was compiled */
};

struct v8_reader {
    struct v8_build build;
    struct v8_scripts scripts;
};

/* One question. */
struct reading {
    struct v8_heap heap;
    struct v8_scripts *scripts;
    union v8_key key;
    struct code *code;
    GArray *functions; /* of struct v8_function: the owner, then the inlinees */
};

static const struct v8_function *function_at(const struct reading *reading, uint32_t inlinee) {
    return &g_array_index(reading->functions, struct v8_function, inlinee);
}

static bool add_function(struct reading *reading, uint64_t shared, struct code_owner *owner) {
    struct v8_function function = {0};
    bool is_read = v8_function_read(&function, &reading->heap, reading->scripts,
                                    V8_KEY_THREAD(reading->key), shared);

    g_array_append_val(reading->functions, function);
    if (is_read)
        *owner = v8_function_owner(&function);
    return is_read;
}

static struct code_line line_of(const struct reading *reading, struct v8_position position) {
    if (position.inlining >= reading->functions->len)
        return (struct code_line){position.offset};

    struct v8_place place =
        v8_script_place(function_at(reading, position.inlining)->script, position.position);
    return (struct code_line){position.offset, place.line, position.inlining, place.column};
}

/* What comes before the first position is the function's entry. */
static void set_lines(struct reading *reading, const GArray *positions) {
    struct v8_place start = function_at(reading, 0)->start;
    struct code_line *lines = g_new(struct code_line, positions->len + 1);
    uint32_t last = 0;

    lines[0] = (struct code_line){.line = start.line, .column = start.column};
    for (guint i = 0; i < positions->len; i++) {
        struct code_line next = line_of(reading, g_array_index(positions, struct v8_position, i));
        const struct code_line *latest = &lines[last];

        if (next.offset == latest->offset)
            lines[last] = next;
        else if (next.offset > latest->offset &&
                 (next.line != latest->line || next.column != latest->column ||
                  next.inlinee != latest->inlinee))
            lines[++last] = next;
    }
    reading->code->n_lines = positions->len ? last + 1 : 0;
    reading->code->lines = g_renew(struct code_line, lines, reading->code->n_lines);
}

static GArray *read_positions(const struct v8_heap *heap, uint64_t object, uint64_t offset,
                              uint32_t bias) {
    uint64_t array = v8_field(heap, object, offset);
    g_autoptr(GBytes) table = v8_bytes(heap, array);

    v8_require(heap, v8_field(heap, object, offset) == array);
    return v8_positions_decode(heap->build, table, bias);
}

static GArray *read_baseline_positions(const struct v8_heap *heap, uint64_t code, uint64_t bytecode,
                                       const GArray *positions) {
    const struct v8_build *build = heap->build;
    uint32_t size = (uint32_t)v8_field_smi(heap, bytecode, V8_ARRAY_LENGTH);
    void *copy =
        size <= BYTECODE_MAX
            ? memory_copy(heap->memory, bytecode - V8_TAG + build->layout.bytecode_start, size)
            : NULL;
    g_autoptr(GBytes) bytes = g_bytes_new_take(copy, copy ? size : 0);
    g_autoptr(GBytes) table = v8_bytes(heap, v8_field(heap, code, build->code_positions));

    return v8_positions_of_baseline(build, positions, bytes, table);
}

/* There are no lines if V8 has since thrown the bytecode or the baseline code away. */
static void read_unoptimized_lines(struct reading *reading, uint64_t shared) {
    const struct v8_heap *heap = &reading->heap;
    uint64_t data = v8_field(heap, shared, V8_SHARED_DATA);
    bool has_baseline = v8_is(heap, data, V8_CODE);
    uint64_t bytecode =
        has_baseline ? v8_field(heap, data, heap->build->layout.code_deopt_data) : data;

    if (v8_is(heap, bytecode, V8_INTERPRETER_DATA))
        bytecode = v8_field(heap, bytecode, INTERPRETER_DATA_BYTECODE);
    if (!v8_is(heap, bytecode, V8_BYTECODE))
        return;

    g_autoptr(GArray) positions =
        read_positions(heap, bytecode, heap->build->bytecode_positions, 1);
    if (V8_KEY_TIER(reading->key) == V8_TIER_IGNITION) {
        set_lines(reading, positions);
    } else if (has_baseline) {
        g_autoptr(GArray) machine = read_baseline_positions(heap, data, bytecode, positions);

        set_lines(reading, machine);
    }
}

static void read_function(struct reading *reading, uint64_t shared) {
    if (!add_function(reading, shared, &reading->code->owner))
        return;

    const struct v8_function *function = function_at(reading, 0);
    if (v8_require(&reading->heap, function->script->id == reading->key.id &&
                                       function->literal_id == reading->key.part &&
                                       function->script->size == reading->key.size) &&
        V8_KEY_TIER(reading->key) != V8_TIER_UNKNOWN)
        read_unoptimized_lines(reading, shared);
}

static uint64_t deopt_offset(const struct v8_heap *heap, int index) {
    return (uint64_t)heap->build->layout.deopt_id + (uint64_t)index * V8_WORD;
}

static uint32_t deopt_number(const struct v8_heap *heap, uint64_t data, int index) {
    return (uint32_t)v8_field_smi(heap, data, deopt_offset(heap, index));
}

static void read_inlinees(struct reading *reading, uint64_t data, uint64_t outermost) {
    const struct v8_heap *heap = &reading->heap;
    struct code *code = reading->code;
    uint64_t literals = v8_field(heap, data, heap->build->deopt_literals);
    g_autoptr(GBytes) bytes =
        v8_bytes(heap, v8_field(heap, data, deopt_offset(heap, DEOPT_INLININGS)));
    const struct inlining *inlinings = g_bytes_get_data(bytes, NULL);
    size_t count = MIN(g_bytes_get_size(bytes) / sizeof(*inlinings), INLININGS_MAX);

    code->inlinees = g_new0(struct code_inlinee, count);
    for (size_t i = 0; i < count; i++) {
        struct code_inlinee *inlinee = &code->inlinees[i];
        struct v8_position call = v8_position_unpack(inlinings[i].call);
        uint64_t shared = inlinings[i].literal == -1
                              ? outermost
                              : v8_element(heap, literals, (uint32_t)inlinings[i].literal);

        if (!v8_require(heap, call.inlining <= i) ||
            !add_function(reading, shared & ~(uint64_t)V8_WEAK_TAG, &inlinee->owner))
            return;

        struct code_line site = line_of(reading, call);
        inlinee->parent = call.inlining;
        inlinee->call_line = site.line;
        inlinee->call_column = site.column;
        code->n_inlinees++;
    }
}

/*
 * The code ends with an exit for each place where it may deoptimize. When it is deoptimized while
 * a call is under way, that call is made to return to its exit, and still is where the frame is.
 */
static void add_exits(const struct v8_heap *heap, uint64_t data, GArray *positions) {
    uint32_t start = deopt_number(heap, data, DEOPT_EXITS_START);
    uint32_t n_eager = deopt_number(heap, data, DEOPT_N_EAGER);
    uint32_t n_lazy = MIN(deopt_number(heap, data, DEOPT_N_LAZY), V8_POSITIONS_MAX);
    uint64_t first = deopt_offset(heap, DEOPT_ENTRIES) + n_eager * sizeof(struct deopt_entry);
    g_autofree struct deopt_entry *entries =
        memory_copy(heap->memory, data - V8_TAG + first, n_lazy * sizeof(*entries));

    if (!entries || !positions->len)
        return;
    while (positions->len &&
           g_array_index(positions, struct v8_position, positions->len - 1).offset >= start)
        g_array_set_size(positions, positions->len - 1);
    g_array_append_val(positions, ((struct v8_position){start, -1}));
    for (uint32_t i = 0; i < n_lazy; i++) {
        uint32_t returns_to = (uint32_t)v8_smi(entries[i].return_offset);
        struct v8_position call = returns_to < start ? v8_positions_find(positions, returns_to - 1)
                                                     : v8_position_unpack(0);

        /* A frame's address is one byte before its return address. */
        call.offset = MAX(start + (n_eager + i) * DEOPT_EXIT_SIZE - 1, start);
        g_array_append_val(positions, call);
    }
}

/* The deoptimization data of a Code, which must be the one that the key stands for. */
static uint64_t confirm_optimized(const struct reading *reading, uint64_t object) {
    const struct v8_heap *heap = &reading->heap;
    const struct v8_layout *layout = &heap->build->layout;
    uint64_t data = v8_field(heap, v8_as(heap, object, V8_CODE), layout->code_deopt_data);

    v8_as(heap, data, V8_DEOPT_DATA);
    v8_require(heap, v8_field_u32(heap, object, layout->code_size) == reading->key.size &&
                         (uint32_t)v8_field_smi(heap, data, V8_ARRAY_LENGTH) == reading->key.part &&
                         deopt_number(heap, data, 0) == reading->key.id);
    return data;
}

static void read_optimized(struct reading *reading, uint64_t object) {
    const struct v8_heap *heap = &reading->heap;
    uint64_t data = confirm_optimized(reading, object);
    uint64_t shared = v8_field(heap, data, deopt_offset(heap, DEOPT_SHARED));

    if (v8_is(heap, shared, V8_SHARED_WRAPPER))
        shared = v8_field(heap, shared, WRAPPER_SHARED);
    if (!add_function(reading, shared, &reading->code->owner))
        return;
    reading->code->osr = deopt_number(heap, data, DEOPT_OSR_OFFSET) != UINT32_MAX;
    read_inlinees(reading, data, shared);

    g_autoptr(GArray) positions = read_positions(heap, object, heap->build->code_positions, 0);
    add_exits(heap, data, positions);
    if (v8_require(heap, confirm_optimized(reading, object) == data))
        set_lines(reading, positions);
}

static void read_regexp(struct reading *reading, uint64_t pattern) {
    static const struct {
        char letter;
        uint8_t bit;
    } flags[] = {{'d', 7}, {'g', 0}, {'i', 1}, {'l', 6}, {'m', 2},
                 {'s', 5}, {'u', 4}, {'v', 8}, {'y', 3}};
    const struct v8_heap *heap = &reading->heap;
    g_autofree char *text = v8_string(heap, pattern);
    g_autoptr(GString) name = g_string_new(NULL);

    v8_require(heap, v8_is_string(heap, pattern) &&
                         v8_field_u32(heap, pattern, V8_STRING_HASH) == reading->key.id &&
                         v8_field_u32(heap, pattern, V8_STRING_LENGTH) == reading->key.size);
    g_string_printf(name, "/%s/", text);
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
        if (reading->key.part >> flags[i].bit & 1)
            g_string_append_c(name, flags[i].letter);
    reading->code->owner.name = code_string(name->str, name->len);
}

static const struct {
    void (*read)(struct reading *reading, uint64_t object);
    enum profile_tier tier;
    const char *variant;
} tiers[] = {
    [V8_TIER_SPARKPLUG] = {read_function, PROFILE_TIER_BASELINE, "Sparkplug"},
    [V8_TIER_MAGLEV] = {read_optimized, PROFILE_TIER_OPTIMIZED, "Maglev"},
    [V8_TIER_TURBOFAN] = {read_optimized, PROFILE_TIER_OPTIMIZED, "TurboFan"},
    [V8_TIER_IGNITION] = {read_function, PROFILE_TIER_INTERPRETED, "Ignition"},
    [V8_TIER_REGEXP] = {read_regexp, PROFILE_TIER_REGEXP},
    [V8_TIER_UNKNOWN] = {read_function, PROFILE_TIER_JIT},
};

static struct code *read_note(void *own, struct memory *memory, const struct runtime_note *note) {
    struct v8_reader *reader = own;
    union v8_key key = {{note->key[0], note->key[1]}};
    uint32_t tier = V8_KEY_TIER(key);

    if (tier >= G_N_ELEMENTS(tiers))
        return NULL;

    g_autoptr(GArray) functions = g_array_new(FALSE, FALSE, sizeof(struct v8_function));
    struct code *code = code_new();
    g_array_set_clear_func(functions, (GDestroyNotify)v8_function_clear);
    code->tier = (uint8_t)tiers[tier].tier;
    if (tiers[tier].variant)
        code->variant = code_string(tiers[tier].variant, strlen(tiers[tier].variant));
    tiers[tier].read(
        &(struct reading){{&reader->build, memory}, &reader->scripts, key, code, functions},
        note->pointer);
    if (memory->failed)
        g_clear_pointer(&code, code_unref);
    return code;
}

static int open_reader(const struct runtime_facts *facts, uint64_t bias, struct memory *memory,
                       struct runtime_layout *layout, void **own, const char **problem) {
    struct v8_reader reader = {0};
    int result = v8_build_check(facts, bias, memory, &reader.build, problem);

    if (result < 0)
        return result;
    memcpy(layout, &reader.build.layout, sizeof(reader.build.layout));
    *own = g_memdup2(&reader, sizeof(reader));
    return 0;
}

static void free_reader(void *own) {
    struct v8_reader *reader = own;

    v8_scripts_clear(&reader->scripts);
    g_free(reader);
}

const struct runtime_reader v8_reader = {RUNTIME_V8, v8_survey, open_reader, read_note,
                                         free_reader};
