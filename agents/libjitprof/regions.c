/* SPDX-License-Identifier: MIT */
#include "agents/libjitprof/regions.h"

#include <string.h>
#include <sys/mman.h>

#include "agents/libjitprof/rules.h"

enum {
    LOWER,
    HIGHER,
};

static size_t mapping_size(const struct regions *regions) {
    return (regions->capacity + 1) * sizeof(struct region);
}

bool regions_open(struct regions *regions, uint64_t capacity) {
    *regions = (struct regions){.capacity = capacity};
    regions->nodes = mmap(NULL, mapping_size(regions), PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return regions->nodes != MAP_FAILED;
}

void regions_close(struct regions *regions) {
    munmap(regions->nodes, mapping_size(regions));
}

static bool overlaps(const struct region *region, uint64_t start, uint64_t end) {
    return region->start < end && start < region->end;
}

static int side_of(const struct region *region, uint64_t start) {
    return start >= region->end ? HIGHER : LOWER;
}

/* Returns the new root of a tree that is not empty: one that overlaps the range, or a neighbour. */
static uint32_t splay(struct region *nodes, uint32_t top, uint64_t start, uint64_t end) {
    uint32_t passed[2] = {0, 0}; /* trees of what is lower and higher than the range */
    uint32_t *hook[2] = {&passed[LOWER], &passed[HIGHER]};

    while (!overlaps(&nodes[top], start, end)) {
        int side = side_of(&nodes[top], start);
        uint32_t next = nodes[top].child[side];

        if (next && !overlaps(&nodes[next], start, end) && side_of(&nodes[next], start) == side) {
            nodes[top].child[side] = nodes[next].child[!side];
            nodes[next].child[!side] = top;
            top = next;
            next = nodes[top].child[side];
        }
        if (!next)
            break;
        *hook[!side] = top;
        hook[!side] = &nodes[top].child[side];
        top = next;
    }
    for (int side = LOWER; side <= HIGHER; side++) {
        *hook[side] = nodes[top].child[side];
        nodes[top].child[side] = passed[side];
    }
    return top;
}

/* Returns a region that overlaps the range, which is then the root, or NULL. */
static struct region *find(struct regions *regions, uint64_t start, uint64_t end) {
    if (!regions->root)
        return NULL;
    regions->root = splay(regions->nodes, regions->root, start, end);

    struct region *root = &regions->nodes[regions->root];
    return overlaps(root, start, end) ? root : NULL;
}

static void remove_root(struct regions *regions) {
    uint32_t removed = regions->root;
    struct region *node = &regions->nodes[removed];

    if (node->child[LOWER]) {
        regions->root = splay(regions->nodes, node->child[LOWER], node->start, node->end);
        regions->nodes[regions->root].child[HIGHER] = node->child[HIGHER];
    } else {
        regions->root = node->child[HIGHER];
    }
    *node = (struct region){.child[LOWER] = regions->free};
    regions->free = removed;
}

void regions_unload(struct regions *regions, uint64_t address, uint64_t size) {
    while (find(regions, address, address + (size ? size : 1)))
        remove_root(regions);
}

ALWAYS_INLINE void place(struct regions *regions, struct region region) {
    struct region *nodes = regions->nodes;

    for (struct region *old; (old = find(regions, region.start, region.end));) {
        /* Code that fits where older code was can have its node, and the tree stays as it is. */
        if (old->start <= region.start && region.end <= old->end) {
            memcpy(region.child, old->child, sizeof(region.child));
            *old = region;
            return;
        }
        remove_root(regions);
    }
    /* The search that found nothing more to end left a neighbour at the root. */
    if (regions->root) {
        struct region *neighbour = &nodes[regions->root];
        int side = side_of(neighbour, region.start);

        region.child[side] = neighbour->child[side];
        region.child[!side] = regions->root;
        neighbour->child[side] = 0;
    }
    if (regions->free) {
        regions->root = regions->free;
        regions->free = nodes[regions->free].child[LOWER];
    } else {
        regions->root = ++regions->n_nodes;
    }
    nodes[regions->root] = region;
}

void regions_load(struct regions *regions, uint64_t address, uint64_t size, uint32_t record) {
    place(regions, (struct region){address, address + size, record, record});
}

void regions_move(struct regions *regions, uint64_t from, uint64_t to, uint32_t record) {
    const struct region *found = find(regions, from, from + 1);

    if (!found || found->start != from)
        return;
    uint64_t size = found->end - from;
    uint32_t load = found->load;

    remove_root(regions);
    if (!rules_range_wraps(to, size))
        place(regions, (struct region){to, to + size, load, record});
}
