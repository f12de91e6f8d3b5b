/* SPDX-License-Identifier: MIT */
/*
 * The calls for scopes and labels. Between any two instructions, the collector may read the context
 * and a signal handler may make calls of its own. See context_layout.h first.
 */
#include <errno.h>
#include <jitprof/jitprof.h>
#include <sys/param.h>

#include "agents/libjitprof/arch/arch.h"
#include "agents/libjitprof/context.h"

#define NO_LABEL (-1)

_Static_assert(JITPROF_SCOPES_MAX == CONTEXT_SCOPES && JITPROF_LABELS_MAX < CONTEXT_LABELS &&
                   JITPROF_TEXT_MAX == CONTEXT_TEXT_MAX - 1,
               "the public limits are the layout's");
_Static_assert(CONTEXT_TEXT_MAX + ARCH_COPY_STEP <= CONTEXT_TEXT_ROOM, "a copy stays in its entry");

/* Keeps the compiler from moving a load or store across it. */
#define in_order() __atomic_signal_fence(__ATOMIC_SEQ_CST)

static inline int get_context(struct context **context) {
    int error = context_own ? 0 : context_create();

    /* The collector cannot page the beacon in, so it must not look unused. */
    if (!error)
        (void)*(const volatile uint64_t *)CONTEXT_BEACON;
    *context = context_own;
    return error;
}

int jitprof_scope_enter(const char *name) {
    struct context *context;
    int error = name && *name ? get_context(&context) : -EINVAL;

    if (error)
        return error;

    struct context_index *index = &context->index;
    uint64_t scope = index->depth;
    /* Taken before it is filled, so that a handler's scope goes in the next. */
    index->depth = MIN(scope, CONTEXT_SCOPES) + 1;
    in_order();
    if (scope >= CONTEXT_SCOPES)
        return (int)scope;

    index->lengths[scope] = 0; /* in case a handler has just entered it, and stayed */
    in_order();
    index->stack_pointers[scope] = (uintptr_t)__builtin_dwarf_cfa();
    size_t length = arch_copy_text(context->texts[scope], name, CONTEXT_TEXT_MAX);
    in_order();
    index->lengths[scope] = (uint8_t)length;
    return (int)scope;
}

void jitprof_scope_leave(int scope) {
    if (!context_own || scope < 0)
        return;

    struct context_index *index = &context_own->index;
    for (uint64_t depth; (depth = index->depth) > (uint64_t)scope;) {
        if (depth <= CONTEXT_SCOPES)
            index->lengths[depth - 1] = 0;
        in_order();
        index->depth = depth - 1;
        in_order();
    }
}

static inline uint64_t read_labels(const struct context *context) {
    return __atomic_load_n(&context->index.labels, __ATOMIC_ACQUIRE);
}

/* Takes an entry that neither the collector nor a handler will touch. */
static int claim_label(struct context *context) {
    for (;;) {
        uint64_t labels = read_labels(context);
        uint64_t spare = ~(labels | labels >> CONTEXT_LABELS) & CONTEXT_ALL_LIVE;

        if (!spare)
            return NO_LABEL;

        int label = __builtin_ctzll(spare);
        if (arch_replace_own(&context->index.labels, labels, labels | CONTEXT_CLAIMED(label)))
            return label;
    }
}

static void write_label(struct context *context, int label, const char *key, size_t key_length,
                        const char *value) {
    char *text = context->texts[CONTEXT_SCOPES + label];
    size_t length = key_length + 1; /* not from the first copy, for which the second would wait */

    arch_copy_text(text, key, key_length);
    text[key_length] = '=';
    length += arch_copy_text(text + length, value, CONTEXT_TEXT_MAX - length);
    context->index.lengths[CONTEXT_SCOPES + label] = (uint8_t)length;
}

/* The bit of the live label that has this key, or 0. */
static uint64_t find_label(const struct context *context, uint64_t labels, const char *key,
                           size_t key_length) {
    for (uint64_t live = labels & CONTEXT_ALL_LIVE; live; live &= live - 1) {
        int label = __builtin_ctzll(live);
        const char *text = context->texts[CONTEXT_SCOPES + label];
        size_t same = 0;

        while (same < key_length && text[same] == key[same])
            same++;
        if (same == key_length && text[same] == '=')
            return CONTEXT_LIVE(label);
    }
    return 0;
}

/* Ends the key's old value in any case, and makes `label` its new one if there is room. */
static int swap_label(struct context *context, const char *key, size_t key_length, bool removing,
                      int label) {
    for (;;) {
        uint64_t before = read_labels(context);
        uint64_t old = find_label(context, before, key, key_length);
        uint64_t after = (before & ~old) + CONTEXT_CHANGE;
        bool fits = label != NO_LABEL &&
                    (old || __builtin_popcountll(after & CONTEXT_ALL_LIVE) < JITPROF_LABELS_MAX);

        if (label != NO_LABEL)
            after &= ~CONTEXT_CLAIMED(label);
        if (removing)
            after &= ~CONTEXT_REFUSED;
        else
            after |= fits ? CONTEXT_LIVE(label) : CONTEXT_REFUSED;
        if (arch_replace_own(&context->index.labels, before, after))
            return removing || fits ? 0 : -ENOSPC;
    }
}

int jitprof_label(const char *key, const char *value) {
    size_t key_length = 0;
    struct context *context;
    int label = NO_LABEL;

    while (key && key[key_length] && key[key_length] != '=')
        key_length++;
    if (!key_length || key[key_length] || key_length > JITPROF_KEY_MAX)
        return -EINVAL;
    int error = get_context(&context);
    if (error)
        return error;
    if (value)
        label = claim_label(context);
    if (label != NO_LABEL)
        write_label(context, label, key, key_length, value);
    return swap_label(context, key, key_length, !value, label);
}
