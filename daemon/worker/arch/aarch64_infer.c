/*
 * Infers unwind rules by following every direct path through a function. V8's builtins and the vDSO
 * need it: they have no CFI, and build a frame only on some paths.
 */
#include "daemon/worker/arch/aarch64_decode.h"
#include "daemon/worker/arch/aarch64_frame.h"

#define FUNCTION_SIZE_MAX (128 << 10)

struct flow {
    struct machine_code code;
    struct frame *frames; /* on entry to each instruction */
    GArray *pending;      /* offsets whose frame has changed, which each can do only a few times */
    uint32_t reach;
};

static void arrive(struct flow *flow, uint64_t target, const struct frame *frame) {
    uint64_t offset = target - flow->code.start;

    if (offset < flow->code.size && frame_merge(&flow->frames[offset / A64_SIZE], frame))
        g_array_append_val(flow->pending, (uint32_t){(uint32_t)offset});
}

/* Returns false if the code is not a function that is called. */
static bool follow(struct flow *flow) {
    arrive(flow, flow->code.start, &(struct frame){FRAME_KNOWN});
    while (flow->pending->len) {
        uint32_t offset = g_array_index(flow->pending, uint32_t, --flow->pending->len);
        struct machine_code rest = code_from(flow->code, offset);
        struct frame frame = flow->frames[offset / A64_SIZE];
        uint32_t word = decode_word(rest);

        frame_step(&frame, word);
        if (frame.kind == FRAME_FOREIGN)
            return false;
        flow->reach = MAX(flow->reach, offset + MIN(rest.size, A64_SIZE));
        if (!a64_is_call(word))
            arrive(flow, decode_target(rest), &frame);
        if (a64_falls_through(word))
            arrive(flow, rest.start + A64_SIZE, &frame);
    }
    return flow->reach > 0;
}

/* What only a jump table or an exception leads to stays unreached, so it gets no rule. */
static void add_rows(const struct flow *flow, struct table_builder *builder) {
    struct unwind_rule latest = {.kind = UNWIND_ROOT};

    for (uint32_t offset = 0; offset < flow->reach; offset += A64_SIZE) {
        struct frame frame = flow->frames[offset / A64_SIZE];

        /* A caller is looked up by its call, which has changed the link register by then. */
        frame.link_changed |= a64_is_call(decode_word(code_from(flow->code, offset))) && frame.ra;

        struct unwind_rule rule = frame_rule(&frame);
        if (memcmp(&rule, &latest, sizeof(latest)) != 0)
            table_builder_add(builder, flow->code.start + offset, &rule);
        latest = rule;
    }
}

uint32_t code_infer_rows(struct machine_code code, struct table_builder *builder) {
    code = code_head(code, FUNCTION_SIZE_MAX);

    g_autofree struct frame *frames = g_new0(struct frame, code.size / A64_SIZE + 1);
    g_autoptr(GArray) pending = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    struct flow flow = {code, frames, pending};
    bool is_sound = follow(&flow);

    if (builder && is_sound)
        add_rows(&flow, builder);
    else if (builder)
        table_builder_add(builder, code.start, &(struct unwind_rule){.kind = UNWIND_NONE});
    return is_sound ? flow.reach : code.size;
}
