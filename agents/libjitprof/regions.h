/* SPDX-License-Identifier: MIT */
/*
 * The set of live regions, which a sweep builds by replaying records and then throws away.
 *
 * It is a splay tree in one mapping: there is no malloc to be had, and code is mostly announced
 * next to the code before it, which a splay tree finds in constant time.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "agents/libjitprof/internal.h"

struct region {
    uint64_t start;
    uint64_t end;      /* 0 in a node that is not in use */
    uint32_t load;     /* the caller's handles on the record that describes the code, */
    uint32_t placed;   /* and on the one that put it where it is */
    uint32_t child[2]; /* lower, higher */
};

struct regions {
    struct region *nodes; /* the live ones are among 1 to n_nodes; 0 stands for none */
    uint64_t capacity;
    uint32_t n_nodes;
    uint32_t root;
    uint32_t free;
};

/* The caller must not load more than `capacity` regions. */
bool regions_open(struct regions *regions, uint64_t capacity) INTERNAL(regions_open);
void regions_close(struct regions *regions) INTERNAL(regions_close);

/* These mean what the wire records do. */
void regions_load(struct regions *regions, uint64_t address, uint64_t size, uint32_t record)
    INTERNAL(regions_load);
void regions_move(struct regions *regions, uint64_t from, uint64_t to, uint32_t record)
    INTERNAL(regions_move);
void regions_unload(struct regions *regions, uint64_t address, uint64_t size)
    INTERNAL(regions_unload);
