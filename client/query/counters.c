#include "client/query/counters.h"

/* A batch's tables are only lent, so this is what settle() needs of a stack afterwards. */
struct stack_count {
    uint64_t samples;
    uint32_t parent;
    uint8_t walker;
    uint8_t unnamed;
    uint8_t user_frames; /* counted no further than 2 */
    bool unmapped;       /* this frame or one above it has no code map */
};

/* One pass from children to parents counts every frame of every sample. */
static void settle(struct counters *counters) {
    struct stack_count *stacks = (void *)counters->stacks->data;

    for (uint32_t id = counters->stacks->len - 1; id > 0; id--) {
        const struct stack_count *stack = &stacks[id];

        stacks[stack->parent].samples += stack->samples;
        if (stack->walker == PROFILE_WALKER_SCOPE || stack->walker == PROFILE_WALKER_CLASS)
            continue;
        counters->frames += stack->samples;
        counters->walkers[stack->walker] += stack->samples;
        counters->unnamed[stack->unnamed] += stack->samples;
    }
    g_array_set_size(counters->stacks, 1);
}

static void copy_new_stacks(struct counters *counters, const struct profile_batch *batch) {
    uint32_t first = counters->stacks->len;

    g_array_set_size(counters->stacks, MAX(first, batch->n_stacks));
    struct stack_count *stacks = (void *)counters->stacks->data;

    for (uint32_t id = first; id < batch->n_stacks; id++) {
        const struct profile_frame *frame = &batch->frames[batch->stacks[id].frame];
        const struct stack_count *parent = &stacks[batch->stacks[id].parent];
        bool user = frame->tier != PROFILE_TIER_KERNEL && frame->walker != PROFILE_WALKER_SCOPE &&
                    frame->walker != PROFILE_WALKER_CLASS;

        stacks[id] = (struct stack_count){
            .parent = batch->stacks[id].parent,
            .walker = frame->walker,
            .unnamed = frame->unnamed,
            .user_frames = MIN(parent->user_frames + user, 2),
            .unmapped = parent->unmapped || frame->unnamed == PROFILE_UNNAMED_NO_CODE_MAP,
        };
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
    }
    if (batch->new_stacks)
        settle(counters);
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
        else if (stack->user_frames == 1)
            counters->one_frame[sample->end] += sample->count;
        if (stack->unmapped)
            note_unmapped(counters, &batch->processes[batch->threads[sample->thread].process]);
    }
}

void counters_finish(struct counters *counters) {
    if (counters->stacks)
        settle(counters);
    g_clear_pointer(&counters->stacks, g_array_unref);
}

void counters_clear(struct counters *counters) {
    g_clear_pointer(&counters->stacks, g_array_unref);
    g_clear_pointer(&counters->unmapped_comm, g_free);
}
