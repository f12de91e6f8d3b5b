/* Finds the first objects in a process that runs JavaScriptCore, which may have no symbols. */
#pragma once

#include "daemon/runtime/jsc/heap.h"
#include "daemon/runtime/runtime.h"

/* ELF addresses. The daemon distrusts them. */
struct jsc_facts {
    uint64_t config;  /* the engine's settings, which are frozen once it has started */
    uint64_t opcodes; /* the interpreter's tables of handlers lie here, or soon after */
    struct jsc_range text;
    uint64_t is_bun;
};

_Static_assert(sizeof(struct jsc_facts) <= sizeof(struct runtime_facts), "it must fit");

void jsc_survey(const struct runtime_probe *probe, struct runtime_facts *facts);

/*
 * Fills in the heap, the ranges in `layout`, and the address of the first VM's set of CodeBlocks,
 * which is not empty. Returns as a reader's open() does.
 */
int jsc_find_roots(const struct jsc_facts *facts, uint64_t bias, struct jsc_heap *heap,
                   struct jsc_layout *layout, uint64_t *blocks, const char **problem);
