#include "client/query/lineage.h"

#include <glib.h>

#include "client/query/calls.h"

#define STEPS_MIN 256

void lineage_init(struct lineage *lineage) {
    *lineage = (struct lineage){g_new0(struct lineage_step, STEPS_MIN), .capacity = STEPS_MIN};
}

void lineage_clear(struct lineage *lineage) {
    g_free(lineage->steps);
    g_free(lineage->deepest);
    *lineage = (struct lineage){0};
}

static void reserve_steps(struct lineage *lineage, uint32_t depth) {
    if (depth < lineage->capacity)
        return;
    lineage->capacity = 2 * depth;
    lineage->steps = g_renew(struct lineage_step, lineage->steps, lineage->capacity);
}

void lineage_grow(struct lineage *lineage, uint32_t entry) {
    uint32_t n_before = lineage->n_entries;

    reserve_steps(lineage, lineage->depth + 1);
    if (entry < n_before)
        return;
    lineage->n_entries = 2 * entry + 1;
    lineage->deepest = g_renew(uint32_t, lineage->deepest, lineage->n_entries);
    memset(lineage->deepest + n_before, 0, (lineage->n_entries - n_before) * sizeof(uint32_t));
}

void lineage_move(struct lineage *lineage, const struct call *nodes, uint32_t node) {
    const struct lineage_step *last = &lineage->steps[lineage->depth];
    uint32_t n_below = 0;

    /* Ids rise along any way down, so of two nodes the higher id is no ancestor of the other. */
    for (uint32_t id = node; last->node != id;) {
        for (; last->node > id; last--)
            lineage->deepest[last->entry] = last->earlier;
        for (; id > last->node; id = nodes[id].parent)
            n_below++;
    }
    lineage->depth = (uint32_t)(last - lineage->steps);

    uint32_t depth = lineage->depth + n_below;
    reserve_steps(lineage, depth + 1);
    for (uint32_t i = depth; i > lineage->depth; i--, node = nodes[node].parent)
        lineage->steps[i].node = node;
    while (lineage->depth < depth) {
        node = lineage->steps[lineage->depth + 1].node;
        lineage_push(lineage, node, nodes[node].site.entry);
    }
}
