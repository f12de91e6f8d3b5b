#include "client/query/counters.h"

/* What is counted of a frame. */
struct frame_facts {
    uint8_t walker;
    uint8_t unnamed;
    uint8_t user_frames; /* in a stack, with those above it, but no further than 2 */
    bool unmapped;       /* it has no code map; in a stack, or one above it has none */
};

/* A batch's tables are only lent, so this is what settle() needs of a stack afterwards. */
struct stack_count {
    uint64_t samples;
    uint32_t parent;
    struct frame_facts facts;
};

static bool is_frame(unsigned walker) {
    return walker != PROFILE_WALKER_SCOPE && walker != PROFILE_WALKER_CLASS;
}

/* One pass from children to parents counts every frame of every sample. */
static void settle(struct counters *counters) {
    struct stack_count *stacks = (void *)counters->stacks->data;
    uint64_t counts[PROFILE_WALKER_COUNT][PROFILE_UNNAMED_COUNT] = {0};

    for (uint32_t id = counters->stacks->len - 1; id > 0; id--) {
        struct stack_count stack = stacks[id];

        stacks[stack.parent].samples += stack.samples;
        counts[stack.facts.walker][stack.facts.unnamed] += stack.samples;
    }
    for (unsigned walker = 0; walker < PROFILE_WALKER_COUNT; walker++)
        for (unsigned why = 0; why < PROFILE_UNNAMED_COUNT && is_frame(walker); why++) {
            counters->frames += counts[walker][why];
            counters->walkers[walker] += counts[walker][why];
            counters->unnamed[why] += counts[walker][why];
        }
    g_array_set_size(counters->stacks, 1);
}

static void copy_new_frames(struct counters *counters, const struct profile_batch *batch) {
    uint32_t id = batch->new_names ? 0 : counters->facts->len;
    struct frame_facts *facts = (void *)g_array_set_size(counters->facts, batch->n_frames)->data;

    for (; id < batch->n_frames; id++) {
        const struct profile_frame *frame = &batch->frames[id];

        facts[id] =
            (struct frame_facts){frame->walker, frame->unnamed,
                                 frame->tier != PROFILE_TIER_KERNEL && is_frame(frame->walker),
                                 frame->unnamed == PROFILE_UNNAMED_NO_CODE_MAP};
    }
}

static void copy_new_stacks(struct counters *counters, const struct profile_batch *batch) {
    const struct frame_facts *frames = (void *)counters->facts->data;
    uint32_t id = counters->stacks->len;
    struct stack_count *stacks =
        (void *)g_array_set_size(counters->stacks, MAX(id, batch->n_stacks))->data;

    for (; id < batch->n_stacks; id++) {
        struct profile_stack stack = batch->stacks[id];
        struct frame_facts facts = frames[stack.frame], above = stacks[stack.parent].facts;

        facts.user_frames = MIN(facts.user_frames + above.user_frames, 2);
        facts.unmapped |= above.unmapped;
        stacks[id] = (struct stack_count){0, stack.parent, facts};
    }
}

static void note_unmapped(struct counters *counters, const struct profile_process *process) {
    if (counters->unmapped_comm || *process->runtime || *process->hint)
        return;
    counters->unmapped_comm = g_strdup(process->comm);
    counters->unmapped_pid = process->pid;
}

void counters_add(struct counters *counters, const struct profile_batch *batch) {
    if (!counters->stacks) {
        counters->stacks = g_array_new(false, false, sizeof(struct stack_count));
        g_array_append_vals(counters->stacks, &(struct stack_count){0}, 1);
        counters->facts = g_array_new(false, false, sizeof(struct frame_facts));
    }
    if (batch->new_stacks)
        settle(counters);
    copy_new_frames(counters, batch);
    copy_new_stacks(counters, batch);

    for (size_t i = 0; i < batch->n_samples; i++) {
        const struct profile_sample *sample = &batch->samples[i];
        struct stack_count *stack =
            &g_array_index(counters->stacks, struct stack_count, sample->stack);

        stack->samples += sample->count;
        counters->samples += sample->count;
        counters->weight += sample->weight;
        counters->ends[sample->end] += sample->count;
        if (profile_end_is_complete(sample->end))
            counters->complete_samples += sample->count;
        else if (stack->facts.user_frames == 1)
            counters->one_frame[sample->end] += sample->count;
        if (stack->facts.unmapped)
            note_unmapped(counters, &batch->processes[batch->threads[sample->thread].process]);
    }
}

void counters_finish(struct counters *counters) {
    if (counters->stacks)
        settle(counters);
    g_clear_pointer(&counters->stacks, g_array_unref);
    g_clear_pointer(&counters->facts, g_array_unref);
}

void counters_clear(struct counters *counters) {
    g_clear_pointer(&counters->stacks, g_array_unref);
    g_clear_pointer(&counters->facts, g_array_unref);
    g_clear_pointer(&counters->unmapped_comm, g_free);
}
