/* What the resolver does differently for an allocation. The collector's detail is hostile. */
#pragma once

#include "bpf/alloc_layout.h"
#include "daemon/resolver/namer.h"

/* Whether a native function only passes its caller's request on. `symbol` may be NULL. */
bool alloc_is_wrapper(const char *symbol);

/* Whether it is of malloc, from just before the process turned out to report its own. */
bool alloc_is_superseded(const struct process *process, const struct alloc_detail *detail);

/* The bytes that the sample stands for: its size over the probability that it had. */
uint64_t alloc_weight(const struct alloc_detail *detail);

/* Replaces the frames from the site inwards, which are the allocator's own, with the class. */
void alloc_name(struct naming *naming, const struct alloc_detail *detail);
