/* SPDX-License-Identifier: MIT */
/*
 * A thread's context: its scopes and labels, as the collector finds them when it interrupts it.
 *
 * The collector needs no word from the daemon, so even a process's first sample has them:
 *   1. The library reserves CONTEXT_FLAG_SIZE of address space that the kernel counts as stack. The
 *      collector has that count at hand, and looks no further in a process where it is less.
 *   2. The beacon, a word at a fixed address, tells where in every thread's static TLS the library
 *      keeps a pointer.
 *   3. That leads to the thread's struct context, or is null.
 *
 * Only its own thread writes a context, and the collector reads it while that thread stands still.
 * So text is written where nothing refers to it, and then one store makes it count.
 */
#pragma once

#include <stdint.h>

/* Just below where the kernel loads programs: it maps nothing here, and the sanitizers allow it. */
#define CONTEXT_BEACON UINT64_C(0x555000000000)
#define CONTEXT_FLAG (CONTEXT_BEACON + (UINT64_C(1) << 30))
#define CONTEXT_FLAG_SIZE (UINT64_C(64) << 20)

/* The high half of the beacon. The low half is an int32_t, counted from the thread pointer. */
#define CONTEXT_MAGIC UINT32_C(0x4a504301) /* "JPC" and the layout's version */

#define CONTEXT_SCOPES 32
#define CONTEXT_LABELS 24 /* with spare ones, in which new values are written */
#define CONTEXT_ENTRIES (CONTEXT_SCOPES + CONTEXT_LABELS)
#define CONTEXT_TEXT_MAX 255  /* text of this length was longer, and has been cut */
#define CONTEXT_TEXT_ROOM 272 /* the library copies in large steps */

/* The word `labels`. It counts its changes, so that a call can tell that a handler came between. */
#define CONTEXT_LIVE(label) (UINT64_C(1) << (label))
#define CONTEXT_CLAIMED(label) (CONTEXT_LIVE(label) << CONTEXT_LABELS)
#define CONTEXT_ALL_LIVE (CONTEXT_LIVE(CONTEXT_LABELS) - 1)
#define CONTEXT_REFUSED CONTEXT_CLAIMED(CONTEXT_LABELS)
#define CONTEXT_CHANGE (CONTEXT_REFUSED << 1)

/* The entries are the scopes, outermost first, and then the labels, each as "KEY=VALUE". */
struct context_index {
    uint64_t labels;
    uint64_t depth;                          /* one more than CONTEXT_SCOPES if it is any deeper */
    uint8_t lengths[CONTEXT_ENTRIES];        /* 0 for a scope that is being entered or left */
    uint64_t stack_pointers[CONTEXT_SCOPES]; /* of whoever entered each scope */
};

struct context {
    struct context_index index;
    char texts[CONTEXT_ENTRIES][CONTEXT_TEXT_ROOM];
};
