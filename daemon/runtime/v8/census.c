/* Takes a census of every isolate of a process, page by page, while it runs. */
#include "daemon/runtime/v8/count.h"
#include "daemon/runtime/v8/v8.h"
#include "lib/base/clock.h"

#define HEAPS_MAX 1024
#define PAGES_MAX (1U << 18) /* 64 GiB */
#define PROBES_PER_MAPPING 4
#define DURATION_MAX_NS (300 * NS_PER_S)

#define ATTEMPTS 3  /* the last goes on through full collections */
#define FULL_MAX 24 /* of those in one heap, after which the rest of it is left unread */
#define PASSES 4    /* over a space, for the pages that young collections add or reorder */
#define YOUNG_TRIES 8

#define IDLE_NS (100 * NS_PER_MS)
#define SCAVENGE_PATIENCE_NS NS_PER_S

struct attempt {
    struct census_tally *tally;
    uint64_t deadline;
    bool last;
    unsigned n_heaps, n_lost, n_without_young;
    bool was_collected; /* fully, meanwhile */
    uint32_t n_young;   /* other collections */
    uint64_t unread, unswept;
};

/* Every heap has some mapping that starts with one of its pages, if only that of its code. */
static GArray *find_heaps(const struct v8_build *build, const struct census_order *order) {
    GArray *heaps = g_array_new(FALSE, FALSE, sizeof(struct v8_spaces));
    g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

    for (size_t i = 0; i < order->n_ranges && heaps->len < HEAPS_MAX; i++) {
        uint64_t page = (order->ranges[i].start + V8_PAGE_SIZE - 1) & -(uint64_t)V8_PAGE_SIZE;
        struct v8_spaces spaces;

        for (int n = 0; n < PROBES_PER_MAPPING && page < order->ranges[i].end; n++) {
            if (v8_spaces_at(build, order->memory, page, &spaces) &&
                g_hash_table_add(seen, GSIZE_TO_POINTER(spaces.heap)))
                g_array_append_val(heaps, spaces);
            page += V8_PAGE_SIZE;
        }
    }
    return heaps;
}

/* Most young objects of a busy program are garbage, which would hide what grows. */
static void await_scavenge(const struct v8_spaces *spaces) {
    uint64_t start = clock_now(), moved = start, top = 0;
    struct v8_moment first, moment;

    if (!v8_spaces_moment(spaces, &first))
        return;
    for (uint64_t now = start; now - moved < IDLE_NS && now - start < SCAVENGE_PATIENCE_NS;
         now = clock_now()) {
        uint64_t latest = v8_spaces_reserved(spaces, V8_SPACE_YOUNG).start;

        if (!v8_spaces_moment(spaces, &moment) || !v8_moment_equals(&first, &moment))
            return;
        moved = latest == top ? moved : now;
        top = latest;
        g_usleep(V8_POLL_US);
    }
}

/* Survivors come first, so what a collection keeps us from is mostly garbage. */
static enum v8_outcome count_young_pages(struct v8_counter *counter, const struct v8_moment *moment,
                                         size_t *n_pages) {
    struct v8_page page, last;
    uint64_t end, committed;

    if (!v8_spaces_young_end(&counter->spaces, &last, &end))
        return V8_MOVED;
    page.next = v8_spaces_first(&counter->spaces, V8_SPACE_YOUNG, &committed);
    do {
        if (*n_pages == PAGES_MAX || !v8_spaces_page(&counter->spaces, page.next, &page))
            return V8_MOVED;

        enum v8_outcome outcome = v8_count_young(counter, &page, end, moment);
        if (outcome != V8_COUNTED)
            return outcome;
        ++*n_pages;
    } while (page.address != last.address);
    return V8_COUNTED;
}

static enum v8_outcome count_young(struct attempt *attempt, struct v8_counter *counter) {
    size_t n_pages = 0;

    await_scavenge(&counter->spaces);
    for (int i = 0; i < YOUNG_TRIES; i++) {
        struct v8_moment moment;

        /* Nothing of this heap is counted yet, so a full collection does no harm. */
        if (v8_counter_settle(counter, &moment) == V8_LOST)
            return V8_LOST;

        enum v8_outcome outcome = count_young_pages(counter, &moment, &n_pages);
        if (n_pages)
            return outcome == V8_MOVED ? V8_COUNTED : outcome;
    }
    attempt->n_without_young++;
    return V8_COUNTED;
}

/* Appends the pages that are not `done`, and returns the bytes that the list falls short by. */
static uint64_t list_pages(const struct v8_spaces *spaces, enum v8_space space, GHashTable *done,
                           GArray *pages) {
    uint64_t missing;
    struct v8_page page = {.next = v8_spaces_first(spaces, space, &missing)};

    for (size_t n = 0; n < PAGES_MAX && page.next && v8_spaces_page(spaces, page.next, &page);
         n++) {
        uint64_t first = page.area.start & -(uint64_t)V8_PAGE_SIZE;

        missing -= MIN(missing, ((page.area.end - 1) | (V8_PAGE_SIZE - 1)) + 1 - first);
        if (!g_hash_table_contains(done, GSIZE_TO_POINTER(page.address)))
            g_array_append_val(pages, page.address);
    }
    return missing;
}

static enum v8_outcome count_listed(struct v8_counter *counter, enum v8_space space,
                                    const GArray *pages, GHashTable *done) {
    for (guint i = 0; i < pages->len && g_hash_table_size(done) < PAGES_MAX; i++) {
        void *page = GSIZE_TO_POINTER(g_array_index(pages, uint64_t, i));
        if (g_hash_table_contains(done, page))
            continue;

        enum v8_outcome outcome = v8_count_page(counter, space, GPOINTER_TO_SIZE(page));
        if (outcome == V8_COUNTED)
            g_hash_table_add(done, page);
        else if (outcome != V8_MOVED)
            return outcome;
    }
    return V8_COUNTED;
}

static uint64_t bytes_left(const struct v8_spaces *spaces, enum v8_space space, GHashTable *done) {
    g_autoptr(GArray) pages = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    uint64_t bytes = list_pages(spaces, space, done, pages);
    struct v8_page page;

    for (guint i = 0; i < pages->len; i++)
        if (v8_spaces_page(spaces, g_array_index(pages, uint64_t, i), &page))
            bytes += page.area.end - page.area.start;
    return bytes;
}

/* Returns V8_COLLECTED once more than `*spare` full collections have run. */
static enum v8_outcome count_space(struct v8_counter *counter, enum v8_space space,
                                   GHashTable *done, unsigned *spare) {
    uint64_t missing = UINT64_MAX;

    for (int n_passes = 0; n_passes < PASSES;) {
        g_autoptr(GArray) pages = g_array_new(FALSE, FALSE, sizeof(uint64_t));
        struct v8_moment before, after;
        enum v8_outcome outcome = v8_counter_settle(counter, &before);

        if (outcome == V8_COUNTED) {
            uint64_t short_by = list_pages(&counter->spaces, space, done, pages);

            missing = MIN(missing, short_by);
            outcome = count_listed(counter, space, pages, done);
        }
        if (outcome == V8_COUNTED)
            outcome = v8_counter_settle(counter, &after);
        if (outcome == V8_LOST || (outcome == V8_COLLECTED && !*spare))
            return outcome;
        *spare -= outcome == V8_COLLECTED;
        /* Young large objects that come later are mostly garbage. */
        if (outcome == V8_COUNTED)
            n_passes = v8_moment_equals(&before, &after) || space == V8_SPACE_YOUNG_LARGE
                           ? PASSES
                           : n_passes + 1;
    }
    counter->unread += space == V8_SPACE_YOUNG_LARGE ? 0 : missing;
    return V8_COUNTED;
}

/* Returns false if a full collection has spoilt the attempt. */
static bool count_heap(struct attempt *attempt, const struct v8_spaces *spaces) {
    __attribute__((cleanup(v8_counter_clear))) struct v8_counter counter =
        v8_counter_over(spaces, attempt->tally, attempt->deadline);
    g_autoptr(GHashTable) done = g_hash_table_new(NULL, NULL);
    enum v8_outcome outcome = count_young(attempt, &counter);
    unsigned spare = attempt->last ? FULL_MAX : 0;
    struct v8_moment first = {0}, last = {0};

    bool was_collected = outcome == V8_COLLECTED;
    if (was_collected && attempt->last)
        outcome = V8_COUNTED;
    v8_spaces_moment(spaces, &first);
    for (enum v8_space space = V8_SPACE_YOUNG + 1; space < V8_SPACES; space++) {
        if (outcome == V8_COUNTED)
            outcome = count_space(&counter, space, done, &spare);
        if (outcome == V8_COLLECTED && !attempt->last)
            return false;
        if (outcome != V8_COUNTED)
            counter.unread += bytes_left(spaces, space, done);
    }
    if (v8_spaces_moment(spaces, &last))
        attempt->n_young += last.n_collections - first.n_collections - (last.n_full - first.n_full);
    attempt->was_collected |= was_collected || (attempt->last && spare < FULL_MAX);
    attempt->n_heaps++;
    attempt->n_lost += outcome == V8_LOST;
    attempt->unread += counter.unread;
    attempt->unswept += counter.unswept;
    return true;
}

static char *describe_limits(const struct attempt *attempt) {
    GString *text = g_string_new(NULL);

    if (attempt->n_heaps > 1)
        g_string_append_printf(text, " It adds up %u isolates.", attempt->n_heaps);
    if (attempt->n_lost)
        g_string_append_printf(text, " Some (%u) ended or stalled, and are counted only in part.",
                               attempt->n_lost);
    if (attempt->was_collected)
        g_string_append(text, " Full collections ran during every attempt, so objects that they "
                              "moved may be missed or counted twice.");
    else if (attempt->n_young)
        g_string_append_printf(text,
                               " Young collections ran meanwhile (%u), so the newest objects may "
                               "be missed or counted twice.",
                               attempt->n_young);
    if (attempt->n_without_young)
        g_string_append(text, " The young generation could not be read, and is left out.");
    if (attempt->unswept)
        g_string_append(text, " Pages that V8 has not swept yet cannot be read: try again later.");
    return g_strchug(g_string_free(text, FALSE));
}

static GVariant *count_heaps(const GArray *heaps, uint64_t start, const char **problem) {
    for (int n = 1;; n++) {
        g_autoptr(CensusTally) tally = census_tally_new();
        struct attempt attempt = {tally, start + DURATION_MAX_NS, n == ATTEMPTS};
        guint i = 0;

        while (i < heaps->len && count_heap(&attempt, &g_array_index(heaps, struct v8_spaces, i)))
            i++;
        if (i < heaps->len)
            continue;
        if (attempt.n_lost == attempt.n_heaps) {
            *problem = "it ended, or did not come out of its garbage collector in time; try again";
            return NULL;
        }

        g_autofree char *caveat = describe_limits(&attempt);
        return census_tally_value(tally, &(struct census_method){"a walk of V8's heap", false,
                                                                 clock_now() - start,
                                                                 attempt.unread, caveat});
    }
}

GVariant *v8_take_census(const struct census_order *order, const char **problem) {
    struct memory memory = memory_over(order->memory);
    uint64_t start = clock_now();
    struct v8_build build;

    *problem = "its memory cannot be read; it may have exited";
    if (v8_build_check(order->facts, order->bias, &memory, &build, problem) < 0)
        return NULL;

    g_autoptr(GArray) heaps = find_heaps(&build, order);
    *problem = "it has no heap yet, or none that is laid out as in Node's own builds";
    return heaps->len && build.bulk_types[V8_BULK_MAP] ? count_heaps(heaps, start, problem) : NULL;
}
