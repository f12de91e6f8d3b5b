#include "daemon/runtime/v8/count.h"

#include "lib/base/clock.h"
#include "lib/base/fd.h"

#define COLLECTION_PATIENCE_NS (15 * NS_PER_S)
#define SWEEP_PATIENCE_NS (3 * NS_PER_S)
#define COPY_TRIES 8
#define NAME_TRIES 8
#define NO_TYPE_LIMIT (UINT16_MAX + 1)

struct v8_counter v8_counter_over(const struct v8_spaces *spaces, struct census_tally *tally,
                                  uint64_t deadline) {
    struct v8_moment moment = {0};

    v8_spaces_moment(spaces, &moment);
    return (struct v8_counter){
        *spaces,
        tally,
        deadline,
        SWEEP_PATIENCE_NS,
        moment.n_full,
        .shapes = v8_shapes_new(spaces->build, tally),
        .objects = g_array_new(FALSE, FALSE, sizeof(struct v8_object)),
        .copy = g_malloc(V8_PAGE_SIZE),
    };
}

void v8_counter_clear(struct v8_counter *counter) {
    v8_shapes_free(counter->shapes);
    g_array_unref(counter->objects);
    g_free(counter->copy);
}

enum v8_outcome v8_counter_settle(struct v8_counter *counter, struct v8_moment *moment) {
    uint64_t deadline = MIN(counter->deadline, clock_now() + COLLECTION_PATIENCE_NS);

    for (;; g_usleep(V8_POLL_US)) {
        if (!v8_spaces_moment(&counter->spaces, moment) || clock_now() > deadline)
            return V8_LOST;
        if (!moment->state)
            break;
    }
    if (moment->n_full == counter->n_full)
        return V8_COUNTED;
    counter->n_full = moment->n_full;
    v8_shapes_clear(counter->shapes);
    return V8_COLLECTED;
}

static bool is_still(const struct v8_counter *counter, const struct v8_moment *before) {
    struct v8_moment after;

    return v8_spaces_moment(&counter->spaces, &after) && v8_moment_equals(before, &after);
}

/* A constructor, its prototype and its name may be young, and move while they are read. */
static enum v8_outcome name_shape(struct v8_counter *counter, struct v8_shape *shape) {
    for (int i = 0; i < NAME_TRIES && !shape->counts; i++) {
        struct v8_moment moment;
        enum v8_outcome outcome = v8_counter_settle(counter, &moment);
        if (outcome != V8_COUNTED)
            return outcome;

        struct census_counts *counts =
            v8_shapes_name(counter->shapes, counter->spaces.memory, shape, moment.n_collections);
        if (is_still(counter, &moment))
            shape->counts = counts;
    }
    if (!shape->counts)
        shape->counts = census_tally_row(counter->tally, "(unknown constructor)", NULL);
    return V8_COUNTED;
}

/* Adds the objects that have been found, unless their maps may have moved. */
static enum v8_outcome commit(struct v8_counter *counter, uint64_t unread) {
    const struct v8_object *objects = (const struct v8_object *)counter->objects->data;
    struct v8_moment moment;
    enum v8_outcome outcome = v8_counter_settle(counter, &moment);

    for (guint i = 0; i < counter->objects->len && outcome == V8_COUNTED; i++)
        if (!objects[i].shape->counts)
            outcome = name_shape(counter, objects[i].shape);
    for (guint i = 0; i < counter->objects->len && outcome == V8_COUNTED; i++) {
        objects[i].shape->counts->objects++;
        objects[i].shape->counts->bytes += objects[i].bytes;
    }
    counter->unread += outcome == V8_COUNTED ? unread : 0;
    g_array_set_size(counter->objects, 0);
    v8_shapes_trim(counter->shapes);
    return outcome;
}

static uint64_t size_of(struct v8_range range) {
    return range.end - range.start;
}

static bool copy(const struct v8_counter *counter, struct v8_range range) {
    return size_of(range) <= V8_PAGE_SIZE &&
           fd_read_at(counter->spaces.memory, counter->copy, size_of(range), range.start) ==
               (ssize_t)size_of(range);
}

/* Finds the objects in `part` of the copy of `area`, and returns the bytes that it could not. */
static uint64_t split(struct v8_counter *counter, enum v8_space space, struct v8_range area,
                      struct v8_range part) {
    const struct v8_build *build = counter->spaces.build;
    struct memory memory = memory_over(counter->spaces.memory);
    struct v8_area words = {counter->copy + (part.start - area.start) / V8_WORD,
                            size_of(part) / V8_WORD, NO_TYPE_LIMIT};

    /* Code and its tables refer to the maps of the program's objects, but are none themselves. */
    if (space == V8_SPACE_TRUSTED)
        words.type_limit = build->bulk_types[V8_BULK_PROXY];
    if (space == V8_SPACE_CODE) {
        words.type_limit = build->layout.types[V8_STREAM];
        words.only_type = true;
    }
    return v8_area_split(&words, counter->shapes, &memory, counter->objects);
}

static bool holds(struct v8_range area, uint64_t address) {
    return address >= area.start && address <= area.end;
}

enum v8_outcome v8_count_young(struct v8_counter *counter, const struct v8_page *page, uint64_t end,
                               const struct v8_moment *listed) {
    struct v8_range area = {page->area.start, holds(page->area, end) ? end : page->area.end};
    bool copied = copy(counter, area);

    if (!is_still(counter, listed))
        return V8_MOVED;
    return commit(counter, copied ? split(counter, V8_SPACE_YOUNG, area, area) : size_of(area));
}

static bool is_large(enum v8_space space) {
    return space < V8_SPACE_OLD;
}

/* The part of an area that the isolate's thread is about to fill; or nothing, at its end. */
static struct v8_range gap_in(const struct v8_counter *counter, struct v8_range area) {
    struct v8_range gap = v8_spaces_reserved(&counter->spaces, V8_SPACE_OLD);

    return holds(area, gap.start) && holds(area, gap.end) && gap.start <= gap.end
               ? gap
               : (struct v8_range){area.end, area.end};
}

static uint64_t find_objects(struct v8_counter *counter, enum v8_space space, struct v8_range area,
                             struct v8_range gap) {
    if (!is_large(space))
        return split(counter, space, area, (struct v8_range){area.start, gap.start}) +
               split(counter, space, area, (struct v8_range){gap.end, area.end});

    struct memory memory = memory_over(counter->spaces.memory);
    struct v8_object only = {v8_shapes_find(counter->shapes, &memory, counter->copy[0]),
                             size_of(area)};
    if (only.shape && !only.shape->is_free)
        g_array_append_val(counter->objects, only);
    return only.shape ? 0 : only.bytes;
}

/* After a full collection, V8's threads sweep the pages within moments. */
static bool wait_for_sweeping(struct v8_counter *counter) {
    uint64_t start = clock_now();

    if (!counter->sweep_patience)
        return false;
    g_usleep(V8_POLL_US);
    counter->sweep_patience -= MIN(counter->sweep_patience, clock_now() - start);
    return true;
}

enum v8_outcome v8_count_page(struct v8_counter *counter, enum v8_space space, uint64_t address) {
    struct v8_page page = {0};
    bool has_waited = false;

    for (int n_tries = 0; n_tries < COPY_TRIES;) {
        struct v8_moment moment;
        enum v8_outcome outcome = v8_counter_settle(counter, &moment);

        if (outcome != V8_COUNTED)
            return outcome;
        if (!v8_spaces_page(&counter->spaces, address, &page))
            return V8_MOVED;
        /* Dead code keeps its map, and may not be swept until the space is needed. */
        if (!page.swept && !is_large(space) && space != V8_SPACE_CODE) {
            if ((has_waited = wait_for_sweeping(counter)))
                continue;
            counter->unswept += size_of(page.area);
            break;
        }

        /* A large heap takes longer to sweep, but then each wait soon ends. */
        counter->sweep_patience = has_waited ? SWEEP_PATIENCE_NS : counter->sweep_patience;

        struct v8_range gap = gap_in(counter, page.area);
        struct v8_range header = {page.area.start, page.area.start + V8_WORD};
        if (copy(counter, is_large(space) ? header : page.area) &&
            gap_in(counter, page.area).end == gap.end && is_still(counter, &moment))
            return commit(counter, find_objects(counter, space, page.area, gap));
        n_tries++;
    }
    if (space == V8_SPACE_YOUNG_LARGE)
        return V8_MOVED;
    counter->unread += size_of(page.area);
    return V8_COUNTED;
}
