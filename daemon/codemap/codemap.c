#include "daemon/codemap/codemap.h"

#include "daemon/engine/counters.h"

/* A region with its node in the tree. */
#define REGION_COST (sizeof(struct region) + 64)

static void free_region(void *data) {
    struct region *region = data;

    code_unref(region->code);
    g_clear_pointer(&region->rival, code_string_release);
    quota_refund(&region->charge);
    g_free(region);
}

void codemap_clear(struct codemap *map) {
    for (int layer = 0; layer < CODE_LAYER_COUNT; layer++)
        span_map_clear(&map->layers[layer], free_region);
    span_map_clear(&map->touched, g_free);
    quota_refund(&map->touched_charge);
}

static struct region *find_own(const struct codemap *map, uint64_t start, uint64_t end,
                               uint64_t time) {
    struct region *region = NULL;

    for (int layer = 0; layer < CODE_LAYER_COUNT && !region; layer++)
        region = span_map_find(&map->layers[layer], start, end, time);
    return region;
}

struct region *codemap_find(const struct codemap *map, uint64_t address, uint64_t time,
                            bool *inherited) {
    struct region *region = find_own(map, address, address + 1, time);

    if (inherited)
        *inherited = !region;
    if (region || !map->parent)
        return region && region->code ? region : NULL;

    region = codemap_find(map->parent, address, MIN(time, map->forked), NULL);
    if (region && span_map_find(&map->touched, region->span.start, region->span.end, time))
        return NULL;
    return region;
}

/* Ends, for good, whatever a child has inherited in this range. */
static void touch(struct codemap *map, const struct span *span, uid_t uid) {
    for (uint64_t at = span->start; map->parent && at < span->end;) {
        const struct span *next = span_map_next(&map->touched, at);
        struct span gap = span_new(at, next ? MIN(next->start, span->end) : span->end, span->born);

        at = next ? next->end : span->end;
        if (gap.start >= gap.end)
            continue;
        /* If that cannot be remembered, nothing inherited can be trusted. */
        if (quota_set(&map->touched_charge, uid, QUOTA_CODE_BYTES,
                      map->touched_charge.amount + REGION_COST))
            span_map_insert(&map->touched, g_memdup2(&gap, sizeof(gap)));
        else
            map->parent = NULL;
    }
}

static struct region *add_region(struct codemap *map, enum code_layer layer, struct span span,
                                 struct code *code, uid_t uid) {
    struct region region = {span, .arrived = span.born, .layer = (uint8_t)layer};

    if (!quota_set(&region.charge, uid, QUOTA_CODE_BYTES,
                   REGION_COST + (code ? code_cost(code) : 0))) {
        counters.events[EVENT_REGIONS_OVER_LIMIT]++;
        return NULL;
    }
    region.code = code ? code_ref(code) : NULL;
    map->has_rules |= code && code->unwind;

    struct region *added = g_memdup2(&region, sizeof(region));
    span_map_insert(&map->layers[layer], &added->span);
    return added;
}

/*
 * Marks the parts of a retired region that lie outside `span` as having no code since its end.
 * Those of a fragment keep theirs.
 */
static void mark_rest(struct codemap *map, const struct region *old, const struct span *span,
                      uid_t uid) {
    const struct span parts[] = {span_new(old->span.start, span->start, old->span.died),
                                 span_new(span->end, old->span.end, old->span.died)};
    struct code *rest = old->code && old->code->fragment ? old->code : NULL;
    char *name = old->code && !rest ? old->code->owner.name : old->rival;

    for (size_t i = 0; i < G_N_ELEMENTS(parts); i++) {
        struct region *mark =
            parts[i].start < parts[i].end ? add_region(map, old->layer, parts[i], rest, uid) : NULL;

        if (mark) {
            mark->arrived = old->arrived;
            mark->rival = name ? g_ref_string_acquire(name) : NULL;
        }
    }
}

/* Code that is overlapped ends whole. A mark gives way only where it is overlapped. */
static void retire_range(struct codemap *map, enum code_layer layer, const struct span *span,
                         uid_t uid) {
    struct region *old;

    touch(map, span, uid);
    while ((old = span_map_find(&map->layers[layer], span->start, span->end, CLOCK_NEVER))) {
        span_map_retire(&map->layers[layer], &old->span, span->born);
        if (!old->code)
            mark_rest(map, old, span, uid);
    }
}

static bool same_place(const struct region *old, const struct span *span) {
    return old && old->code && old->span.start == span->start && old->span.end == span->end;
}

static bool same_rules(const struct code *a, const struct code *b) {
    return a->unwind && b->unwind ? g_bytes_equal(a->unwind, b->unwind) : a->unwind == b->unwind;
}

static struct region *load_timed(struct codemap *map, enum code_layer layer, struct span span,
                                 struct code *code, uid_t uid) {
    const struct region *old =
        span_map_find(&map->layers[layer], span.start, span.end, CLOCK_NEVER);
    bool walks_alike = same_place(old, &span) && same_rules(old->code, code);

    retire_range(map, layer, &span, uid);

    struct region *region = add_region(map, layer, span, code, uid);
    if (region && walks_alike)
        region->span.published = old->span.published;
    return region;
}

/*
 * Code that is dated only by when its line arrived. Writers buffer, so where nothing else has been
 * it counts from the start. Where it replaces another owner, either may have been there until its
 * line had surely been written. If both came together, that doubt reaches as far back as the other.
 */
static struct region *load_arrived(struct codemap *map, enum code_layer layer,
                                   const struct code_event *event, uid_t uid) {
    struct span_map *spans = &map->layers[layer];
    struct span span = span_new(event->address, event->address + event->size, event->time);
    struct region *old = span_map_find(spans, span.start, span.end, CLOCK_NEVER);
    char *rival = NULL;

    if (same_place(old, &span) && code_owner_equal(&old->code->owner, &event->code->owner) &&
        old->code->tier == event->code->tier)
        return NULL;
    if (event->code->transient)
        span.born = span.born ?: event->time_latest;
    else if (!old && !(map->parent && codemap_find(map, span.start, event->time, NULL)))
        span.born = 0;

    for (; old; old = span_map_find(spans, span.start, span.end, CLOCK_NEVER)) {
        bool together = old->arrived == event->time_latest;

        if (old->code && !code_owner_equal(&old->code->owner, &event->code->owner))
            rival = old->code->owner.name ?: event->code->owner.name;
        else if (together && !rival)
            rival = old->rival;
        if (together)
            span.born = MIN(span.born, old->span.born);
        span_map_retire(spans, &old->span, together ? 0 : event->time);
        mark_rest(map, old, &span, uid);
    }

    touch(map, &span, uid);

    struct region *region = add_region(map, layer, span, event->code, uid);
    if (region) {
        region->arrived = event->time_latest;
        region->rival = rival ? g_ref_string_acquire(rival) : NULL;
    }
    return region;
}

/* A dump wins over a map, but if it has stopped it does not tell that its code was replaced. */
static void overrule_dump(struct codemap *map, const struct code_event *line) {
    struct span_map *dump = &map->layers[CODE_LAYER_JITDUMP];
    uint64_t end = line->address + line->size;

    for (struct region *old; (old = span_map_find(dump, line->address, end, CLOCK_NEVER));) {
        if (!old->code || !old->code->transient || old->span.born >= line->time ||
            code_owner_equal(&old->code->owner, &line->code->owner))
            return;
        span_map_retire(dump, &old->span, line->time);
    }
}

static struct region *move(struct codemap *map, enum code_layer layer,
                           const struct code_event *event, uid_t uid) {
    const struct region *old =
        span_map_find(&map->layers[layer], event->from, event->from + 1, CLOCK_NEVER)
            ?: codemap_find(map, event->from, event->time, NULL);

    if (!old || !old->code || old->span.start != event->from)
        return NULL;

    uint64_t end = event->address + (old->span.end - old->span.start);
    retire_range(map, layer, &(struct span){old->span.start, old->span.end, event->time}, uid);
    if (end < event->address)
        return NULL;
    return load_timed(map, layer, span_new(event->address, end, event->time), old->code, uid);
}

struct region *codemap_apply(struct codemap *map, enum code_layer layer,
                             const struct code_event *event, uid_t uid) {
    struct span span = span_new(event->address, event->address + MAX(event->size, 1), event->time);

    counters.events[EVENT_CODE_EVENTS]++;
    map->changed = MAX(map->changed, MAX(event->time, event->time_latest));
    if (span.end < span.start)
        return NULL;
    if (event->kind == CODE_MOVE)
        return move(map, layer, event, uid);
    if (event->kind == CODE_UNLOAD) {
        retire_range(map, layer, &span, uid);
        return NULL;
    }
    if (layer == CODE_LAYER_PERF_MAP)
        overrule_dump(map, event);
    return event->time_latest ? load_arrived(map, layer, event, uid)
                              : load_timed(map, layer, span, event->code, uid);
}

bool codemap_has_rules(const struct codemap *map) {
    return map && (map->has_rules || codemap_has_rules(map->parent));
}

size_t codemap_count_retired(const struct codemap *map) {
    size_t count = 0;

    for (int layer = 0; layer < CODE_LAYER_COUNT; layer++)
        count += span_map_count_retired(&map->layers[layer]);
    return count;
}

bool codemap_prune(struct codemap *map, struct span_horizon horizon) {
    bool freed = false;

    for (int layer = 0; layer < CODE_LAYER_COUNT; layer++)
        freed |= span_map_prune(&map->layers[layer], horizon, free_region);
    return freed;
}
