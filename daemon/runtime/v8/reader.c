/* Makes a struct code of what one of the collector's notes points to. The heap is hostile. */
#include "daemon/runtime/v8/reading.h"
#include "daemon/runtime/v8/v8.h"
#include "lib/profile/vocabulary.h"

struct v8_reader {
    struct v8_build build;
    struct v8_scripts scripts;
    struct v8_fixed_maps fixed_maps;
};

/* There are no lines if V8 has since thrown the baseline code away. */
static void read_baseline_lines(struct v8_reading *reading, struct v8_function *function) {
    const struct v8_heap *heap = &reading->heap;
    const struct v8_build *build = heap->build;
    uint64_t code = v8_field(heap, function->shared, V8_SHARED_DATA);
    uint64_t bytecode = v8_function_bytecode(function, heap);

    if (!bytecode || !v8_is(heap, code, V8_CODE))
        return;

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
                         v8_field_u32(heap, pattern, V8_STRING_HASH) == reading->key.id &&
                         v8_field_u32(heap, pattern, V8_STRING_LENGTH) == reading->key.size);
    g_string_printf(name, "/%s/", text);
    for (size_t i = 0; i < G_N_ELEMENTS(flags); i++)
        if (reading->key.part >> flags[i].bit & 1)
            g_string_append_c(name, flags[i].letter);
    reading->code->owner.name = code_string(name->str, name->len);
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

static struct code *read_note(void *own, struct memory *memory, const struct runtime_note *note) {
    struct v8_reader *reader = own;
    union v8_key key = {{note->key[0], note->key[1]}};
    uint32_t tier = V8_KEY_TIER(key);

    if (tier >= G_N_ELEMENTS(tiers))
        return NULL;

    g_autoptr(GArray) functions = g_array_new(FALSE, TRUE, sizeof(struct v8_function));
    struct code *code = code_new();
    g_array_set_clear_func(functions, (GDestroyNotify)v8_function_clear);
    code->tier = (uint8_t)tiers[tier].tier;
    if (tiers[tier].variant)
        code->variant = code_string(tiers[tier].variant, strlen(tiers[tier].variant));
    tiers[tier].read(&(struct v8_reading){{&reader->build, memory, &reader->fixed_maps},
                                          &reader->scripts,
                                          key,
                                          note->detail,
                                          code,
                                          functions},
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
