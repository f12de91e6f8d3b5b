/*
 * Remembers the notes of frames, so that most of a deep stack takes no reads at all. What an
 * address stands for can change only in a full collection, so a subject includes the era.
 */
#pragma once

#include "bpf/runtime/v8_heap.h"

#define V8_MEMO_BITS 13

/* All CPUs share them with no lock. One that is torn has a seal that fits no subject. */
struct v8_memo {
    struct runtime_note note;
    uint64_t seal;
};

struct v8_memos {
    struct v8_memo slots[1U << V8_MEMO_BITS];
};

struct {
    __uint(type, BPF_MAP_TYPE_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct v8_memos);
} v8_memos SEC(".maps");

V8_INLINE struct v8_memo *v8_memo_of(uint64_t subject) {
    struct v8_memos *memos = only_value(&v8_memos);

    return memos ? &memos->slots[subject >> (64 - V8_MEMO_BITS)] : NULL;
}

V8_INLINE uint64_t v8_seal(const struct runtime_note *note, uint64_t subject) {
    return v8_mix(v8_mix(v8_mix(subject, note->key[0]), note->key[1]),
                  note->pointer + ((uint64_t)note->offset << 32 | note->detail));
}

V8_INLINE void v8_remember(const struct v8_walk *v8, uint64_t subject) {
    struct v8_memo *memo = v8_memo_of(subject);

    if (memo) {
        memo->note = v8->note;
        memo->seal = v8_seal(&v8->note, subject);
    }
}

/* Sets the note. A process can forge another's subject, but not its thread. */
V8_INLINE _Bool v8_recall(const struct walk *walk, struct v8_walk *v8, uint64_t subject) {
    const struct v8_memo *memo = v8_memo_of(subject);

    if (!memo)
        return 0;
    v8->note = memo->note;
    __asm__ volatile("" ::: "memory"); /* it is the copy that must be checked */
    return memo->seal == v8_seal(&v8->note, subject) &&
           V8_KEY_THREAD(*v8_key(v8)) == walk->sample.tid;
}
