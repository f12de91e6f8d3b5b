/*
 * One process image's generated code, versioned by time. A forked child sees its parent's map as
 * it was at the fork, wherever it has said nothing itself.
 */
#pragma once

#include "daemon/codemap/event.h"
#include "daemon/codemap/span.h"
#include "daemon/engine/quota.h"
#include "lib/profile/model.h"

#define CODEMAP_MODULE "[jit]"

/* A runtime may write several, out of step with each other. The first that knows an address wins.
 */
enum code_layer {
    CODE_LAYER_ANNOUNCED,
    CODE_LAYER_JITDUMP,
    CODE_LAYER_PERF_MAP,
    CODE_LAYER_COUNT,
};

struct region {
    struct span span;
    struct code *code; /* NULL marks where a perf map's code has been, but is no more */
    uint64_t arrived;  /* the latest that it can have been loaded */
    char *rival;       /* until then, code of this name may have been here instead */
    struct charge charge;
    uint8_t layer;
};

/* All zeros is an empty map. */
struct codemap {
    struct span_map layers[CODE_LAYER_COUNT];
    const struct codemap *parent; /* borrowed */
    uint64_t forked;              /* CLOCK_NEVER if they go on sharing their code */
    struct span_map touched;      /* where what it inherited has ended, and since when */
    struct charge touched_charge;
    uint64_t changed; /* the time of the latest event */
    bool has_rules;   /* some code cannot be walked by frame pointer */
};

void codemap_clear(struct codemap *map);

/* Applies an event, and charges `uid`. Returns the region that it made, if any. */
struct region *codemap_apply(struct codemap *map, enum code_layer layer,
                             const struct code_event *event, uid_t uid);

/* `inherited` may be NULL. */
struct region *codemap_find(const struct codemap *map, uint64_t address, uint64_t time,
                            bool *inherited);

bool codemap_has_rules(const struct codemap *map);
size_t codemap_count_retired(const struct codemap *map);

/* As span_map_prune(). */
bool codemap_prune(struct codemap *map, struct span_horizon horizon);

static inline bool region_is_ambiguous(const struct region *region, uint64_t time) {
    return region->rival && time < region->arrived;
}
