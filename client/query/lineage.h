/*
 * One way from the root of a tree of calls down to a node. It says at once whether an entry is on
 * the way, and moves to a node nearby in as many steps as the two differ by.
 */
#pragma once

#include <stdint.h>

struct call;

struct lineage_step {
    uint32_t node;
    uint32_t entry;
    uint32_t earlier; /* the depth of the nearest step above with the same entry, or 0 */
    uint32_t newest;  /* the depth of the nearest step, from this one up, that has no `earlier` */
};

struct lineage {
    struct lineage_step *steps; /* by depth; 0 is the root */
    uint32_t depth, capacity;
    uint32_t *deepest; /* by entry, the depth of its last step, or 0 */
    uint32_t n_entries;
};

void lineage_init(struct lineage *lineage);
void lineage_clear(struct lineage *lineage);

/* Makes room for one more step, of `entry`. */
void lineage_grow(struct lineage *lineage, uint32_t entry);

/* Makes `node` the last step. */
void lineage_move(struct lineage *lineage, const struct call *nodes, uint32_t node);

static inline uint32_t lineage_node(const struct lineage *lineage) {
    return lineage->steps[lineage->depth].node;
}

/* The depth of the entry's last step, or 0. */
static inline uint32_t lineage_find(const struct lineage *lineage, uint32_t entry) {
    return entry < lineage->n_entries ? lineage->deepest[entry] : 0;
}

/* Goes down to a child of the last step. */
static inline void lineage_push(struct lineage *lineage, uint32_t node, uint32_t entry) {
    if (lineage->depth + 1 >= lineage->capacity || entry >= lineage->n_entries)
        lineage_grow(lineage, entry);

    uint32_t depth = ++lineage->depth, earlier = lineage->deepest[entry];
    lineage->steps[depth] = (struct lineage_step){
        node, entry, earlier, earlier ? lineage->steps[depth - 1].newest : depth};
    lineage->deepest[entry] = depth;
}
