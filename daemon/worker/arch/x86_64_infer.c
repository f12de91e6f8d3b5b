/*
 * Infers unwind rules by following every direct path through a function. V8's builtins need it:
 * they have no CFI, and build a frame only on their slow paths.
 */
#include <string.h>

#include "daemon/worker/arch/x86_64_frame.h"

#define FUNCTION_SIZE_MAX (128 << 10)

/* The instruction at one offset. */
struct step {
    struct frame frame; /* on entry to it */
    uint8_t length;
    bool jumps_away;
};

struct flow {
    struct machine_code code;
    struct step *steps;
    GArray *pending; /* offsets whose frame has changed, which each can do only a few times */
    uint32_t reach;
    uint32_t builds_for_caller; /* where it pushes rbp with its return address off the stack */
    bool saves_fp;
    bool restores_fp;
};

/* Returns whether the instruction at `target` has to be looked at, or looked at again. */
static bool arrive(struct flow *flow, uint64_t target, const struct frame *frame) {
    uint64_t offset = target - flow->code.start;

    return offset < flow->code.size && frame_merge(&flow->steps[offset].frame, frame);
}

/* Runs straight on from an offset. Returns false if the code is not a function that is called. */
static bool follow(struct flow *flow, uint32_t offset) {
    struct machine_code rest = code_from(flow->code, offset);

    for (const struct outline *next; (next = decode_outline(rest));) {
        struct frame frame = flow->steps[offset].frame;
        uint64_t target = decode_target(rest, next);

        frame_step(&frame, rest, next);
        if (frame.kind == FRAME_FOREIGN)
            return false;
        if (frame.kind == FRAME_POPPED && next->pushes_fp)
            flow->builds_for_caller = offset;
        flow->saves_fp |= next->pushes_fp;
        flow->restores_fp |= next->leaves_frame;
        flow->steps[offset].length = next->length;
        flow->steps[offset].jumps_away = next->is_jump && !next->relative_size;
        offset += next->length;
        rest = code_from(rest, next->length);
        flow->reach = MAX(flow->reach, offset);
        if (arrive(flow, target, &frame))
            g_array_append_val(flow->pending, (uint32_t){(uint32_t)(target - flow->code.start)});
        if (!next->falls_through || !arrive(flow, rest.start, &frame))
            break;
    }
    return true;
}

static bool follow_all(struct flow *flow) {
    flow->steps[0].frame.kind = FRAME_LESS;
    g_array_append_val(flow->pending, (uint32_t){0});
    for (size_t i = 0; i < flow->pending->len; i++)
        if (!follow(flow, g_array_index(flow->pending, uint32_t, i)))
            return false;
    /* Code that leaves a frame which it did not make was jumped to, from inside that frame. */
    return flow->reach > 0 && (flow->saves_fp || !flow->restores_fp);
}

static void add_rows(const struct flow *flow, struct table_builder *builder) {
    struct unwind_rule latest = {.kind = UNWIND_ROOT};

    /* What only a jump table or an exception leads to stays unreached, so it gets no rule. */
    for (uint32_t offset = 0; offset < flow->reach; offset += MAX(flow->steps[offset].length, 1)) {
        struct unwind_rule rule =
            frame_rule(&flow->steps[offset].frame, flow->steps[offset].jumps_away);

        if (rule.kind != UNWIND_NONE && flow->builds_for_caller &&
            offset <= flow->builds_for_caller)
            rule.flags |= UNWIND_FOR_CALLER;
        if (memcmp(&rule, &latest, sizeof(latest)) != 0)
            table_builder_add(builder, flow->code.start + offset, &rule);
        latest = rule;
    }
}

uint32_t code_infer_rows(struct machine_code code, struct table_builder *builder) {
    code = code_head(code, FUNCTION_SIZE_MAX);

    g_autofree struct step *steps = g_new0(struct step, code.size);
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    struct flow flow = {code, steps, pending};
    bool is_sound = follow_all(&flow);

    if (builder && is_sound)
        add_rows(&flow, builder);
    else if (builder)
        table_builder_add(builder, code.start, &(struct unwind_rule){.kind = UNWIND_NONE});
    return is_sound ? flow.reach : code.size;
}
