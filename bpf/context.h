/*
 * Copies the interrupted thread's scopes and labels, which are hostile. The design is in
 * agents/libjitprof/context_layout.h.
 */
#pragma once

#include "bpf/walk.h"

#define CONTEXT_NO_SCOPE UINT64_MAX

struct walk_context {
    struct context_index index;
    uint64_t address;
    uint64_t used;     /* of `texts` */
    uint64_t n_placed; /* scopes, from the innermost, that the walk has passed */
    struct collector_context record;
    char texts[COLLECTOR_CONTEXT_TEXTS_MAX + sizeof(uint64_t)];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct walk_context);
} contexts SEC(".maps");

static long context_copy_entry(uint32_t index, void *unused) {
    struct walk_context *context = only_value(&contexts);
    uint64_t entry = index;

    opaque(entry);
    if (!context || entry >= CONTEXT_ENTRIES)
        return 1;

    uint64_t length = context->index.lengths[entry];
    uint64_t used = context->used;
    if (entry < CONTEXT_SCOPES ? entry >= context->index.depth
                               : !(context->index.labels & CONTEXT_LIVE(entry - CONTEXT_SCOPES)))
        return 0;
    opaque(used);
    if (used > COLLECTOR_CONTEXT_TEXTS_MAX - CONTEXT_TEXT_MAX ||
        bpf_probe_read_user(context->texts + used, length,
                            (const char *)context->address +
                                __builtin_offsetof(struct context, texts) +
                                entry * CONTEXT_TEXT_ROOM)) {
        context->record.unreadable = 1;
        return 1;
    }
    context->record.lengths[entry] = length;
    context->used = used + length;
    return 0;
}

/* Sets context->address and the index, or says why not. */
static __always_inline _Bool context_find(struct walk_context *context, uint64_t thread_pointer) {
    uint64_t beacon = 0;

    context->record.unreadable = 1;
    context->address = 0;
    if (bpf_probe_read_user(&beacon, sizeof(beacon), (const void *)CONTEXT_BEACON) ||
        (beacon >> 32 == CONTEXT_MAGIC &&
         bpf_probe_read_user(&context->address, sizeof(context->address),
                             (const char *)thread_pointer + (int32_t)beacon)) ||
        (context->address && bpf_probe_read_user(&context->index, sizeof(context->index),
                                                 (const void *)context->address)))
        return 0;
    context->record.unreadable = 0;
    return context->address;
}

UNWIND_FUNCTION int context_copy(struct walk *walk) {
    struct walk_context *context = only_value(&contexts);

    if (!walk || !context)
        return 0;
    __builtin_memset(&context->record, 0, sizeof(context->record));
    context->used = context->n_placed = 0;
    if (context_find(context, walk->thread_pointer)) {
        context->record.too_deep = context->index.depth > CONTEXT_SCOPES;
        context->record.refused = !!(context->index.labels & CONTEXT_REFUSED);
        bpf_loop(CONTEXT_ENTRIES, context_copy_entry, NULL, 0);
        walk->scope_stack_pointer = 0;
    }
    /* What follows in the sample stays aligned. */
    if (context->used || context->record.unreadable)
        walk->sample.context_size =
            sizeof(context->record) + ((context->used + sizeof(uint64_t) - 1) & -sizeof(uint64_t));
    return 0;
}

/* Call it before the walk. */
static __always_inline void context_take(struct walk *walk) {
    walk->scope_stack_pointer = CONTEXT_NO_SCOPE;
    if (walk->sample.may_have_context)
        context_copy(walk);
}

static long context_place_scope(uint32_t index, void *unused) {
    struct walk_context *context = only_value(&contexts);
    struct walk *walk = only_value(&walks);

    if (!context || !walk)
        return 1;

    uint64_t depth = context->index.depth - context->record.too_deep;
    uint64_t scope = depth - 1 - context->n_placed;
    walk->scope_stack_pointer = CONTEXT_NO_SCOPE;
    opaque(scope);
    if (scope >= CONTEXT_SCOPES)
        return 1;
    /* One that is still being entered has the stack pointer of an earlier one. */
    if (context->record.lengths[scope] &&
        context->index.stack_pointers[scope] > walk->state.registers[ARCH_REGISTER_SP]) {
        walk->scope_stack_pointer = context->index.stack_pointers[scope];
        return 1;
    }
    context->record.entered_by[scope] = walk->sample.n_user + 1;
    context->n_placed++;
    return 0;
}

UNWIND_FUNCTION int context_place_scopes(void) {
    bpf_loop(CONTEXT_SCOPES + 1, context_place_scope, NULL, 0);
    return 0;
}

/* Call it before each step: it notes which scopes were entered by the next frame, or below it. */
static __always_inline void context_step(struct walk *walk) {
    if (walk->state.registers[ARCH_REGISTER_SP] >= walk->scope_stack_pointer)
        context_place_scopes();
}

static __always_inline void context_submit(struct walk *walk, struct bpf_dynptr *record,
                                           uint32_t offset) {
    uint64_t size = walk->sample.context_size;
    struct walk_context *context = size ? only_value(&contexts) : NULL;

    opaque(size);
    if (context && size <= sizeof(context->record) + sizeof(context->texts))
        bpf_dynptr_write(record, offset, &context->record, size, 0);
}
