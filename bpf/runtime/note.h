/*
 * What passes between a runtime's two halves: the one in the collector, which follows its pointers
 * while the thread is interrupted, and its reader in the daemon, which gets the names afterwards.
 */
#pragma once

#include <stdint.h>

enum runtime_id {
    RUNTIME_NONE,
    RUNTIME_DART,
    RUNTIME_V8,
    RUNTIME_HOTSPOT,
    RUNTIME_CPYTHON,
    RUNTIME_JSC,
};

/* The reader fills it in with a structure of its own, once it has checked the offsets. */
struct runtime_layout {
    uint64_t words[48];
};

/* Says which code a frame is in. */
struct runtime_note {
    uint64_t key[2];  /* for the life of the process, it never stands for other code */
    uint64_t pointer; /* where the reader can learn about it, unless it has moved since */
    uint32_t offset;  /* in the `lines` of the reader's struct code */
    uint32_t detail;  /* anything else that the reader needs */
};

#define RUNTIME_NOTES_MAX 1000 /* in one map; a sample can fill two */
