#include "client/push/collect.h"

#include <errno.h>
#include <inttypes.h>

#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/base/order.h"
#include "lib/profile/block.h"

struct round {
    uint64_t since, until;
    bool is_first; /* nothing has been seen, so nothing counts as late */
    const struct profile_visitor *visitor;
    GArray *samples;
    uint64_t seen, size; /* of the segment at hand: the earlier mark, and the new one */
    int64_t taken;       /* of its samples, in this round */
    struct losses lost;
};

static bool is_done(const struct segment_mark *mark) {
    return mark->closed && mark->waiting == MARK_NONE;
}

uint64_t collect_next_time(const struct position *position) {
    int64_t next = MARK_NONE;

    for (guint i = 0; position->marks && i < position->marks->len; i++)
        next = MIN(next, g_array_index(position->marks, struct segment_mark, i).waiting);
    return MAX(next, position->until);
}

static void count_batch(void *count, const struct profile_batch *batch) {
    for (size_t i = 0; i < batch->n_samples; i++)
        *(int64_t *)count += batch->samples[i].count;
}

static void on_batch(void *context, const struct profile_batch *batch) {
    struct round *round = context;
    struct profile_batch kept = *batch;

    g_array_set_size(round->samples, 0);
    for (size_t i = 0; i < batch->n_samples && batch->offset < round->size; i++)
        if (batch->samples[i].time >= round->since || batch->offset >= round->seen)
            g_array_append_vals(round->samples, &batch->samples[i], 1);
    kept.samples = (void *)round->samples->data;
    kept.n_samples = round->samples->len;
    count_batch(&round->taken, &kept);
    round->visitor->batch(round->visitor->context, &kept);
}

/* Fills in the mark from the blocks' headers, and says from what time there are samples to take. */
static int survey(struct round *round, int fd, struct segment_mark *mark, uint64_t *from) {
    struct block_walk walk;
    int step = block_walk_start(&walk, fd);

    if (step < 0)
        return step;
    while ((step = block_walk_step(&walk)) == BLOCK_STEP_SEGMENT || step == BLOCK_STEP_BLOCK) {
        if (step != BLOCK_STEP_BLOCK || walk.block.type != BLOCK_SAMPLES)
            continue;

        struct profile_span span = block_span(&walk.block);
        if (span.last >= round->until)
            mark->waiting = (int64_t)MIN((uint64_t)mark->waiting, MAX(span.first, round->until));
        if (walk.offset >= round->seen)
            *from = MIN(*from, span.first);
        else if (span.last >= round->since)
            *from = MIN(*from, MAX(span.first, round->since));
    }
    mark->size = (int64_t)(round->size = walk.offset);
    return MIN(step, 0);
}

struct early {
    uint64_t size;
    int64_t count;
};

static void on_early_batch(void *context, const struct profile_batch *batch) {
    struct early *early = context;

    if (batch->offset < early->size)
        count_batch(&early->count, batch);
}

/* How many samples in the surveyed part are from before the position. */
static int64_t count_early(const struct round *round, const struct segment *segment) {
    struct early early = {round->size};
    struct profile_visitor counter = {on_early_batch, .context = &early,
                                      .sample_kinds = round->visitor->sample_kinds};

    if (round->since)
        profile_read(segment->file, &(struct profile_selection){.until = round->since}, &counter,
                     &(struct profile_damage){0});
    return early.count;
}

/* A reset also deletes samples that were taken, and so may hide those that were not. */
static void count_missed(struct round *round, const struct segment_mark *before, int64_t early) {
    round->lost.samples += MAX(early - before->passed, 0);
    round->lost.resets += early < before->passed && !before->closed;
}

/* `mark` is the earlier one, or one with no size. */
static int take(struct round *round, const struct segment *segment, struct segment_mark *mark) {
    const struct segment_mark before = *mark;
    bool is_rewritten = mark->size && mark->generation != segment->generation;
    struct profile_selection selection = {.since = UINT64_MAX, .until = round->until};
    struct profile_visitor relay = {on_batch, .context = round,
                                    .sample_kinds = round->visitor->sample_kinds};
    struct profile_damage damage = {0};
    struct stat about;

    round->seen = round->is_first || is_rewritten ? UINT64_MAX : (uint64_t)mark->size;
    round->taken = 0;
    mark->generation = segment->generation;
    mark->waiting = MARK_NONE;
    mark->closed = segment->closed;

    int result = survey(round, segment->file.fd, mark, &selection.since);
    if (result == 0 && selection.since < selection.until)
        result = profile_read(segment->file, &selection, &relay, &damage);
    if (result == 0 && (is_rewritten || (round->is_first && !is_done(mark))))
        mark->passed = count_early(round, segment);
    /* Eviction empties a file. What was not read is counted when the segment is missed. */
    if (fstat(segment->file.fd, &about) == 0 && about.st_size == 0) {
        mark->closed = false;
        return 0;
    }
    if (result == 0 && is_rewritten)
        count_missed(round, &before, mark->passed);
    mark->passed += round->taken;
    if (damage.damaged_bytes || result == -EBADMSG || result == -EPROTONOSUPPORT) {
        if (!mark->damaged)
            log_line("warning: segment %" PRId64
                     " of the store is damaged, or from a later release; "
                     "what cannot be read of it is not sent",
                     mark->serial);
        round->lost.segments += !mark->damaged;
        mark->damaged = true;
        return 0;
    }
    return result < 0 ? log_fail(result, "cannot read the store: %s", g_strerror(-result)) : 0;
}

static int visit(struct round *round, const struct listing *listing, struct segment_mark *mark) {
    struct segment segment;

    if (mark->closed && (uint64_t)mark->waiting >= round->until)
        return 0;

    /* One that has just gone keeps its mark, and is missed in the next listing. */
    int result = listing->open(listing->context, mark->serial, &segment);
    if (result < 0)
        return result == -ENOENT ? 0 : result;
    result = take(round, &segment, mark);
    fd_close(&segment.file.fd);
    fd_close(&segment.file.kernel_fd);
    return result;
}

static int compare_serials(const void *left, const void *right) {
    int64_t a = *(const int64_t *)left, b = *(const int64_t *)right;

    return ascending(a, b);
}

/* Either array is of serials, or of what starts with one. */
static const void *find(const void *array, size_t count, size_t size, int64_t serial) {
    return count ? bsearch(&serial, array, count, size, compare_serials) : NULL;
}

/* Evictions beyond those of the marked segments were of ones that came and went unseen. */
static int64_t count_lost(const struct position *position, const struct listing *listing) {
    bool same_daemon =
        listing->daemon == position->daemon && listing->evictions >= position->evictions;
    int64_t unseen = listing->evictions - (same_daemon ? position->evictions : 0);
    int64_t lost = 0;

    for (guint i = 0; i < position->marks->len; i++) {
        const struct segment_mark *mark = &g_array_index(position->marks, struct segment_mark, i);

        if (!find(listing->serials, listing->n_serials, sizeof(int64_t), mark->serial)) {
            lost += !is_done(mark) && !mark->damaged;
            unseen--;
        }
    }
    return lost + (listing->all_users ? MAX(unseen, 0) : 0);
}

int collect(struct position *position, const struct listing *listing, uint64_t until,
            const struct profile_visitor *visitor, struct losses *lost) {
    g_autoptr(GArray) marks = g_array_new(false, false, sizeof(struct segment_mark));
    g_autoptr(GArray) samples = g_array_new(false, false, sizeof(struct profile_sample));
    const GArray *old = position->all_users == listing->all_users ? position->marks : NULL;
    struct round round = {position->until, MAX(until, (uint64_t)position->until), !old, visitor,
                          samples};

    for (size_t i = 0; i < listing->n_serials; i++) {
        const struct segment_mark *known =
            old ? find(old->data, old->len, sizeof(struct segment_mark), listing->serials[i])
                : NULL;
        struct segment_mark mark =
            known ? *known : (struct segment_mark){listing->serials[i], .waiting = MARK_NONE};
        int result = visit(&round, listing, &mark);

        if (result < 0)
            return result;
        g_array_append_val(marks, mark);
    }

    *lost = round.lost;
    lost->segments += old ? count_lost(position, listing) : 0;
    g_clear_pointer(&position->marks, g_array_unref);
    *position = (struct position){(int64_t)round.until, g_steal_pointer(&marks), listing->all_users,
                                  listing->daemon, listing->evictions};
    return 0;
}
