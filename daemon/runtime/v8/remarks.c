#include "daemon/runtime/v8/remarks.h"

#define REASON_MAX 96
#define BYTECODE_LIMIT (60 << 10)

#define MARK_DEOPTIMIZED 1
#define MARK_EMBEDDED_CLEARED 2

static void remark_reason(struct v8_reading *reading, uint32_t reason) {
    struct memory *memory = reading->heap.memory;
    uint64_t texts = reading->heap.build->reasons;
    char text[REASON_MAX + 1] = "";

    if (texts)
        memory_read(memory, memory_word(memory, texts + (uint64_t)reason * V8_WORD), text,
                    REASON_MAX);
    code_add_remark(reading->code, PROFILE_REMARK_NOT_OPTIMIZABLE, *text ? text : NULL, 0);
}

void v8_remark_unoptimized(struct v8_reading *reading) {
    struct v8_function *function = v8_reading_function(reading, 0);
    uint64_t bytecode = v8_function_bytecode(function, &reading->heap);

    if (V8_REASON(function->flags))
        remark_reason(reading, V8_REASON(function->flags));
    /* Since Node 20, V8 passes over such a function and leaves no reason. */
    else if (bytecode && v8_field_smi(&reading->heap, bytecode, V8_ARRAY_LENGTH) > BYTECODE_LIMIT)
        code_add_remark(reading->code, PROFILE_REMARK_NOT_OPTIMIZABLE,
                        "Its bytecode is over TurboFan's default limit of 60 KiB", 0);
    if (reading->detail & V8_MARK_WAITING)
        code_add_remark(reading->code, PROFILE_REMARK_WAITING, NULL, 0);
}

/*
 * Returns whether that Code, if it is still there, has been deoptimized. It is known by its size,
 * since Node 18 then takes away the data that has its id.
 */
static bool remark_deoptimized(struct v8_reading *reading, struct v8_known_function *function,
                               uint64_t code, uint32_t size) {
    const struct v8_build *build = reading->heap.build;
    struct memory memory = *reading->heap.memory;
    struct v8_heap trial = {build, &memory, reading->heap.fixed};
    uint64_t holder = build->code_container ? v8_field(&trial, code, build->code_container) : code;
    uint32_t marks = v8_field_u32(&trial, holder, build->code_marks) >> build->deoptimized_bit;

    v8_require(&trial,
               v8_field_u32(&trial, v8_as(&trial, code, V8_CODE), build->layout.code_size) == size);
    if (memory.failed || !(marks & MARK_DEOPTIMIZED))
        return false;

    bool cleared = marks & MARK_EMBEDDED_CLEARED;
    code_add_remark(reading->code, PROFILE_REMARK_DEOPTIMIZED,
                    cleared ? "An object that it embeds was collected" : NULL,
                    ++function->deoptimizations[cleared]);
    return true;
}

void v8_remark_optimized(struct v8_reading *reading, uint64_t code) {
    struct v8_function *function = v8_reading_function(reading, 0);
    struct v8_known_function *known =
        v8_script_function(function->script, function->literal_id) ?: &function->known;

    if (known->watched && (known->watched == code ||
                           remark_deoptimized(reading, known, known->watched, known->watched_size)))
        known->watched = 0;
    if (!remark_deoptimized(reading, known, code, reading->key.size)) {
        known->watched = code;
        known->watched_size = reading->key.size;
    }
}
