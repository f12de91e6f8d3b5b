/* Makes a struct code of what one of the collector's notes points to. The heap is hostile. */
#include "daemon/runtime/v8/isolate.h"
#include "daemon/runtime/v8/remarks.h"
#include "daemon/runtime/v8/v8.h"
#include "lib/profile/vocabulary.h"

#define DOUBTS 61

/* Before Node 24, V8 makes its reserved range executable from below, 256 KiB at a time. */
#define CODE_GROWTH (16U << 20)

/* Optimized code that was read after a collection, which it may not have survived. */
struct doubt {
    struct runtime_note note;
    uint32_t epoch;
    struct code *code;
};

struct v8_reader {
    struct v8_build build;
    struct v8_scripts scripts;
    struct v8_fixed_maps fixed_maps;
    struct doubt doubts[DOUBTS];
};

/* There are no lines if V8 has since thrown the baseline code away. */
static void read_baseline_lines(struct v8_reading *reading, struct v8_function *function) {
    const struct v8_heap *heap = &reading->heap;
    const struct v8_build *build = heap->build;
    uint64_t code = function->data;
    uint64_t bytecode = v8_function_bytecode(function, heap);

    if (!bytecode || !v8_is(heap, code, V8_CODE))
        return;
    v8_reading_set_range(reading, code);

    g_autoptr(GBytes) bytes =
        v8_copy_bytes(heap, bytecode - V8_TAG + build->layout.bytecode_start,
                      (uint32_t)v8_field_smi(heap, bytecode, V8_ARRAY_LENGTH));
    g_autoptr(GBytes) table = v8_bytes(heap, v8_field(heap, code, build->code_positions));
    g_autoptr(GArray) positions =
        v8_positions_of_baseline(build, v8_function_positions(function, heap), bytes, table);
    v8_reading_set_lines(reading, positions);
}

static void read_function(struct v8_reading *reading, uint64_t shared) {
    if (!v8_reading_set_owner(reading, shared))
        return;

    struct v8_function *function = v8_reading_function(reading, 0);
    if (!v8_require(&reading->heap, function->script->id == reading->key.id &&
                                        function->literal_id == reading->key.part &&
                                        function->script->size == reading->key.size))
        return;
    if (V8_KEY_TIER(reading->key) == V8_TIER_IGNITION)
        v8_reading_set_lines(reading, v8_function_positions(function, &reading->heap));
    else if (V8_KEY_TIER(reading->key) == V8_TIER_SPARKPLUG)
        read_baseline_lines(reading, function);
    v8_remark_unoptimized(reading);
    if (!v8_is_since(reading->detail, v8_epoch(&reading->heap, shared)))
        v8_function_require_live(function, &reading->heap, reading->scripts);
}

/* The key has the start. After a collection, other code may be there. */
static void read_regexp_range(struct v8_reading *reading) {
    const struct v8_layout *layout = &reading->heap.build->layout;
    uint64_t start = (uint64_t)(reading->key.part >> V8_REGEXP_FLAG_BITS) << 32 | reading->key.size;
    uint64_t code = start - layout->stream_start + V8_TAG;
    struct memory memory = *reading->heap.memory;
    struct v8_heap trial = {reading->heap.build, &memory};

    if (!v8_code_is_stream(layout))
        code = v8_field(&trial, code, V8_STREAM_CODE);

    uint32_t size = v8_field_u32(&trial, code, layout->code_size);
    if (v8_has_stayed(&trial, reading->detail, start)) {
        reading->code->start = start;
        reading->code->size = size;
    }
}

static void read_regexp(struct v8_reading *reading, uint64_t pattern) {
    static const struct {
        char letter;
        uint8_t bit;
    } flags[] = {{'d', 7}, {'g', 0}, {'i', 1}, {'l', 6}, {'m', 2},
                 {'s', 5}, {'u', 4}, {'v', 8}, {'y', 3}};
    const struct v8_heap *heap = &reading->heap;
    g_autofree char *text = v8_string(heap, pattern);
    g_autoptr(GString) name = g_string_new(NULL);

    v8_require(heap, v8_is_string(heap, pattern) &&
                         v8_pattern_digest(v8_field_u32(heap, pattern, V8_STRING_HASH),
                                           v8_field_u32(heap, pattern, V8_STRING_LENGTH)) ==
                             reading->key.id);
    g_string_printf(name, "/%s/", text);
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
        if (reading->key.part >> flags[i].bit & 1)
            g_string_append_c(name, flags[i].letter);
    reading->code->owner.name = code_string(name->str, name->len);
    read_regexp_range(reading);
}

static const struct {
    void (*read)(struct v8_reading *reading, uint64_t object);
    enum profile_tier tier;
    const char *variant;
} tiers[] = {
    [V8_TIER_SPARKPLUG] = {read_function, PROFILE_TIER_BASELINE, "Sparkplug"},
    [V8_TIER_MAGLEV] = {v8_read_optimized, PROFILE_TIER_OPTIMIZED, "Maglev"},
    [V8_TIER_TURBOFAN] = {v8_read_optimized, PROFILE_TIER_OPTIMIZED, "TurboFan"},
    [V8_TIER_IGNITION] = {read_function, PROFILE_TIER_INTERPRETED, "Ignition"},
    [V8_TIER_REGEXP] = {read_regexp, PROFILE_TIER_REGEXP},
    [V8_TIER_UNKNOWN] = {read_function, PROFILE_TIER_JIT},
};

static struct doubt *doubt_for(struct v8_reader *reader, const struct runtime_note *note) {
    return &reader->doubts[note->key[0] % DOUBTS];
}

/* Code that is in the same place after the collections that came before its reading was live. */
static struct code *settle_doubt(struct doubt *doubt, const struct runtime_note *note) {
    if (memcmp(doubt->note.key, note->key, sizeof(note->key)) != 0 ||
        doubt->note.pointer != note->pointer || !v8_is_since(note->detail, doubt->epoch))
        return NULL;
    return g_steal_pointer(&doubt->code);
}

/* Nothing lists optimized code, so it is known to be live only if no collection has come between.
 */
static bool raise_doubt(struct doubt *doubt, const struct runtime_note *note,
                        const struct v8_reading *reading) {
    uint32_t epoch = v8_epoch(&reading->heap, note->pointer);

    if (reading->heap.memory->failed)
        return true;
    if (v8_is_since(note->detail, epoch))
        return false;
    code_unref(doubt->code);
    *doubt = (struct doubt){*note, epoch, code_ref(reading->code)};
    return true;
}

static struct code *read_afresh(struct v8_reader *reader, struct memory *memory,
                                const struct runtime_note *note, union v8_key key) {
    uint32_t tier = V8_KEY_TIER(key);
    bool is_optimized = tiers[tier].tier == PROFILE_TIER_OPTIMIZED;
    g_autoptr(GArray) functions = g_array_new(FALSE, TRUE, sizeof(struct v8_function));
    struct v8_reading reading = {{&reader->build, memory, &reader->fixed_maps},
                                 &reader->scripts,
                                 key,
                                 note->detail,
                                 code_new(),
                                 functions};

    g_array_set_clear_func(functions, (GDestroyNotify)v8_function_clear);
    reading.code->tier = (uint8_t)tiers[tier].tier;
    if (tiers[tier].variant)
        reading.code->variant = code_string(tiers[tier].variant, strlen(tiers[tier].variant));
    tiers[tier].read(&reading, note->pointer);
    if (memory->failed || (is_optimized && raise_doubt(doubt_for(reader, note), note, &reading))) {
        code_unref(reading.code);
        return NULL;
    }

    for (guint i = 0; i < functions->len; i++) {
        const struct v8_function *function = v8_reading_function(&reading, i);

        v8_scripts_keep(&reader->scripts, function->script, function->literal_id, &function->known);
    }
    if (is_optimized)
        v8_remark_optimized(&reading, note->pointer);
    return reading.code;
}

static struct code *read_note(void *own, struct memory *memory, const struct runtime_note *note) {
    union v8_key key = {{note->key[0], note->key[1]}};

    if (V8_KEY_TIER(key) >= G_N_ELEMENTS(tiers))
        return NULL;
    return settle_doubt(doubt_for(own, note), note) ?: read_afresh(own, memory, note, key);
}

static bool still_has(void *own, struct memory *memory, const struct runtime_note *note,
                      uint64_t start) {
    const struct v8_reader *reader = own;
    struct v8_heap heap = {&reader->build, memory};

    return v8_has_stayed(&heap, note->detail, start);
}

static size_t held_by(const struct v8_reader *reader) {
    size_t bytes = reader->scripts.bytes;

    for (size_t i = 0; i < DOUBTS; i++)
        bytes += reader->doubts[i].code ? code_cost(reader->doubts[i].code) : 0;
    return bytes;
}

static size_t shrink_reader(void *own, size_t limit) {
    struct v8_reader *reader = own;

    for (size_t i = 0; i < DOUBTS && held_by(reader) > limit; i++)
        g_clear_pointer(&reader->doubts[i].code, code_unref);
    v8_scripts_trim(&reader->scripts, limit);
    return held_by(reader);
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
    shrink_reader(own, 0);
    g_free(own);
}

const struct runtime_reader v8_reader = {RUNTIME_V8,
                                         v8_survey,
                                         open_reader,
                                         read_note,
                                         free_reader,
                                         shrink_reader,
                                         still_has,
                                         V8_MARK_WAITING | V8_MARK_NOT_OPTIMIZABLE,
                                         .code_growth = CODE_GROWTH,
                                         .census = v8_take_census};
