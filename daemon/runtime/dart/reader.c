/* Makes a struct code of what one of the collector's notes points to. */
#include "daemon/runtime/dart/dart.h"
#include "daemon/runtime/dart/function.h"
#include "daemon/runtime/dart/stubs.h"

#define CODE_OPTIMIZED 1
#define FUNCTION_RECOGNIZED 0x1fe0 /* after the kind: which of the methods that the VM knows */
#define TYPE_TEST "TypeTest"

static void read_shared_stub(const GArray *stubs, struct code *code, uint64_t address) {
    for (size_t i = 0; i < stubs->len; i++) {
        const struct dart_stub *stub = &g_array_index(stubs, struct dart_stub, i);

        if (address - stub->start < stub->size)
            dart_name_stub(code, stub->name, "");
    }
}

static void read_function(struct memory *memory, struct code *code, uint64_t object,
                          uint64_t function) {
    g_autoptr(GHashTable) scripts =
        g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);
    struct dart_reading reading = {memory, code, scripts};
    bool is_optimized = dart_word(memory, object, DART_CODE_STATE) & CODE_OPTIMIZED;
    int8_t deoptimizations = (int8_t)dart_uint(memory, function, DART_FUNCTION_DEOPTIMIZATIONS, 1);

    code->tier = is_optimized ? PROFILE_TIER_OPTIMIZED : PROFILE_TIER_BASELINE;
    /* The VM compiles an intrinsic such as `_Double.+` once, and never has to optimize it. */
    if (!is_optimized && dart_word(memory, function, DART_FUNCTION_KIND) & FUNCTION_RECOGNIZED)
        code->tier = PROFILE_TIER_STUB;
    if (deoptimizations > 0)
        code_add_remark(code, PROFILE_REMARK_DEOPTIMIZED, NULL, (uint32_t)deoptimizations);
    if (!is_optimized && !dart_uint(memory, function, DART_FUNCTION_IS_OPTIMIZABLE, 1))
        code_add_remark(code, PROFILE_REMARK_NOT_OPTIMIZABLE, NULL, 0);
    dart_read_lines(&reading, object, dart_read_function(&reading, function, &code->owner));
}

static bool has_key(struct memory *memory, struct code *code, const struct runtime_note *note) {
    code->start = dart_code_start(memory, note->pointer, &code->size);
    return code->start == note->key[DART_KEY_ADDRESS] &&
           dart_word(memory, note->pointer, DART_CODE_COMPILED_AT) ==
               note->key[DART_KEY_COMPILED_AT];
}

static void read_code(struct memory *memory, struct code *code, const struct runtime_note *note) {
    if (!has_key(memory, code, note))
        return;

    g_autoptr(GString) name = g_string_new(NULL);
    uint64_t owner = dart_word(memory, note->pointer, DART_CODE_OWNER);
    uint32_t id = dart_class_id(memory, owner);
    if (id == DART_FUNCTION) {
        read_function(memory, code, note->pointer, owner);
    } else if (id == DART_CLASS) {
        dart_append_class(memory, name, owner);
        dart_name_stub(code, "Allocate ", name->str);
    } else if (id >= DART_TYPE_FIRST && id <= DART_TYPE_LAST) {
        dart_name_stub(code, TYPE_TEST, "");
    }
    if (!has_key(memory, code, note))
        memory->failed = true;
}

static struct code *read_note(void *stubs, struct memory *memory, const struct runtime_note *note) {
    struct code *code = code_new();

    if (note->pointer)
        read_code(memory, code, note);
    else if (note->key[DART_KEY_ADDRESS] == DART_TYPE_TEST)
        dart_name_stub(code, TYPE_TEST, "");
    else
        read_shared_stub(stubs, code, note->key[DART_KEY_ADDRESS]);
    if (memory->failed || !code->owner.name)
        g_clear_pointer(&code, code_unref);
    return code;
}

static int open_reader(const struct runtime_facts *facts, uint64_t bias, struct memory *memory,
                       struct runtime_layout *layout, void **own, const char **problem) {
    struct dart_facts found;
    GArray *stubs;

    memcpy(&found, facts, sizeof(found));
    int result = dart_find_stubs(&found, bias, memory, &stubs, problem);
    if (result < 0)
        return result;

    const struct dart_stub *first = &g_array_index(stubs, struct dart_stub, 0);
    const struct dart_stub *last = first + stubs->len - 1;
    memcpy(layout, &(struct dart_layout){first->start, last->start + last->size - first->start},
           sizeof(struct dart_layout));
    *own = stubs;
    return 0;
}

static void free_reader(void *stubs) {
    g_array_unref(stubs);
}

const struct runtime_reader dart_reader = {RUNTIME_DART, dart_survey, open_reader, read_note,
                                           free_reader};
