#include "daemon/store/replacement.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "lib/profile/rewrite.h"
#include "lib/profile/survey.h"

#define SAVING_PARTS 8 /* times are worth more than a saving of less than one part in this many */

static bool makes_totals(const struct replacement *replacement) {
    return !replacement->deleted || replacement->was_totals;
}

void replacement_start(struct replacement *replacement, struct ring *ring,
                       const struct entry *entry, const struct profile_selection *deleted) {
    /* Applying late names can make a segment larger, even as samples leave it. */
    uint64_t wanted = deleted ? 2 * entry->bytes : entry->bytes - entry->bytes / SAVING_PARTS;
    uint64_t spare = MIN(ring->size / 2, ring->size - MIN(ring->size, ring->bytes + RING_SLACK));

    *replacement = (struct replacement){
        .deleted = deleted,
        .was_totals = entry->state == ENTRY_TOTALS,
        .next = {.serial = entry->serial,
                 .generation = entry->generation + 1,
                 .owner = entry->owner,
                 .recorded = entry->recorded,
                 .state = ENTRY_NEW,
                 .tail_is_sound = true},
        .from = {-1, -1},
        .to = {-1, -1},
        .span = PROFILE_SPAN_EMPTY,
    };
    ring->reserved = MAX(ring_headroom(ring), MIN(wanted + RING_SLACK, spare));
    replacement->size_limit = MIN(ring->reserved - RING_SLACK, deleted ? UINT64_MAX : wanted);
    replacement->result = entry_open(ring->dir_fd, entry, true, &replacement->from);
    replacement->to_error = entry_create(ring->dir_fd, &replacement->next, &replacement->to);
}

static void count_batch(void *context, const struct profile_batch *batch) {
    struct replacement *replacement = context;

    replacement->deletes = true;
    for (size_t i = 0; i < batch->n_samples; i++)
        replacement->n_deleted += batch->samples[i].count;
}

static void count_record(void *context, const struct profile_batch *tables,
                         const struct profile_record *record) {
    ((struct replacement *)context)->deletes = true;
}

static int rewrite(struct replacement *replacement, const struct profile_selection *kept) {
    struct profile_rewrite request = {.from = replacement->from,
                                      .to = replacement->to,
                                      .selection = kept,
                                      .totals = makes_totals(replacement),
                                      .with_code = !makes_totals(replacement),
                                      .keeps_origins = !makes_totals(replacement),
                                      .size_limit = replacement->size_limit};
    struct profile_survey survey = {0};
    int result = profile_survey(request.from.fd, &survey);

    if (result < 0 || survey.is_later)
        return result < 0 ? result : -EPROTONOSUPPORT;
    result = profile_rewrite(&request);

    bool keeps_any = request.n_samples || request.n_records;
    if (keeps_any && replacement->to_error)
        return replacement->to_error;
    if (result < 0 || !keeps_any)
        return result;

    /* Before the rename, so that a power cut leaves the old samples or the new. */
    if (fsync(request.to.fd) < 0 || (request.to.kernel_fd >= 0 && fsync(request.to.kernel_fd) < 0))
        return -errno;
    result = profile_survey(request.to.fd, &survey);
    replacement->span = survey.span;
    return result;
}

void replacement_run(struct replacement *replacement) {
    struct profile_visitor counter = {.batch = count_batch,
                                      .context = replacement,
                                      .record = count_record,
                                      .sample_kinds = PROFILE_KINDS_ALL,
                                      .record_kinds =
                                          PROFILE_RECORDS_ALL & ~(1U << PROFILE_RECORD_CODE)};
    struct profile_selection kept = {0};
    struct profile_damage damage = {0};

    if (replacement->result < 0)
        return;
    if (replacement->deleted) {
        replacement->result =
            profile_read(replacement->from, replacement->deleted, &counter, &damage);
        if (replacement->result < 0 || !replacement->deletes)
            return;
        kept = *replacement->deleted;
        kept.inverted = true;
    }
    replacement->result = rewrite(replacement, &kept);
}

void replacement_cancel(struct replacement *replacement, struct ring *ring) {
    /* The job cannot write to a directory, and its descriptors stay its own. */
    if (replacement->to.fd >= 0)
        dup3(ring->dir_fd, replacement->to.fd, O_CLOEXEC);
    if (replacement->to.kernel_fd >= 0)
        dup3(ring->dir_fd, replacement->to.kernel_fd, O_CLOEXEC);
    entry_remove(ring->dir_fd, &replacement->next);
    ring->reserved = 0;
}

/* Returns 1 if the new files are now the entry's. */
static int commit(struct replacement *replacement, struct ring *ring, struct entry *entry) {
    struct entry *next = &replacement->next;

    if (replacement->result < 0 || (replacement->deleted && !replacement->deletes))
        return replacement->result;
    if (profile_span_is_empty(replacement->span)) {
        entry_remove(ring->dir_fd, next);
        ring_remove(ring, entry);
        return 0;
    }
    if (!replacement->deleted && entry_measure(ring->dir_fd, next) >= replacement->size_limit)
        return 0;

    int result =
        entry_finish(ring->dir_fd, next, makes_totals(replacement) ? ENTRY_TOTALS : ENTRY_SAMPLES,
                     replacement->span);
    if (result < 0)
        return result;
    entry_remove(ring->dir_fd, entry);
    next->bytes = entry->bytes;
    *entry = *next;
    ring_measure(ring, entry);
    return 1;
}

int replacement_finish(struct replacement *replacement, struct ring *ring, struct entry *entry) {
    int result = entry ? commit(replacement, ring, entry) : 0;

    if (result <= 0)
        entry_remove(ring->dir_fd, &replacement->next);
    entry_close(&replacement->from);
    entry_close(&replacement->to);
    ring->reserved = 0;
    return MIN(result, 0);
}
