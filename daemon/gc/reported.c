#include "daemon/gc/reported.h"

#include "daemon/engine/counters.h"
#include "daemon/process/tracker.h"
#include "daemon/resolver/backlog.h"
#include "daemon/sampler/recording.h"
#include "daemon/source/wire/report.h"
#include "lib/control/wants.h"

/* A registry holds a few MiB for a reader that is behind. */
#define REVIEW_INTERVAL_NS (200 * NS_PER_MS)

#define RECORD_CHARGE 256 /* bytes, beside its own */

static struct {
    uint64_t next_review;
    uint64_t reviewed_live; /* the recordings that there were at the last review */
    bool unread;
} all;

static uint64_t wanting(uint64_t mask) {
    return recording_select(mask, WANTS_OF_COLLECTORS, 0);
}

static void note_recordings(struct process *process) {
    bool running = process->ended == CLOCK_NEVER;

    process->reported.present = running ? wanting(recording_mask(process->target.pid)) : 0;
    process->reported.unread |= process->reported.present;
}

void reported_review(struct process *process) {
    if (!process->reported.unread && !feed_may_have_registry(&process->feed))
        return;
    if (process->reported.unread || wanting(recording_live()))
        note_recordings(process);
    if (!feed_may_have_registry(&process->feed))
        process->reported.unread = process->reported.present;
    if (process->reported.unread) {
        all.unread = true;
        backlog_read(process, false);
    }
}

uint64_t reported_tick(uint64_t now) {
    uint64_t live = wanting(recording_live());

    if (!live && !all.unread)
        return CLOCK_NEVER;
    if (now >= all.next_review || live != all.reviewed_live) {
        all.next_review = now + REVIEW_INTERVAL_NS;
        all.reviewed_live = live;
        all.unread = false;
        tracker_each(reported_review);
        backlog_advance();
    }
    return all.next_review;
}

unsigned reported_switches(const struct reported *reported) {
    return wants_switches(recording_kinds(reported->present));
}

static bool may_afford(uid_t uid, bool collection, size_t size, uint64_t now) {
    enum quota_pace pace = collection ? PACE_COLLECTION_BYTES : PACE_SURVEY_BYTES;

    if (!quota_may_spend(uid, pace, now))
        return false;
    quota_spend(uid, pace, size + RECORD_CHARGE, now);
    return true;
}

static void store(const struct occasion *occasion, const struct report *report) {
    enum profile_record_kind kind;

    if (report->wanted_by == JITPROF_GC) {
        collection_store(occasion, &report->collection);
        return;
    }

    GVariant *value = report_survey(report, &kind);
    counters.events[EVENT_SURVEYS_SKIPPED] += report->skipped;
    counters.events[EVENT_SURVEYS_LOST] += !timed_store(occasion, kind, value);
}

static void tell_of_losses(struct process *process, const char *lack) {
    uint64_t now = clock_now();
    struct occasion occasion = {process, .time = now};

    occasion.recordings = recording_select(process->reported.unread, WANT_GC, 0);
    if (occasion.recordings && now >= process->reported.next_notice) {
        process->reported.next_notice = now + NS_PER_S;
        collection_notice(&occasion, lack, 0);
    }
}

const char *reported_take(struct process *process, const void *record, size_t size) {
    uint64_t now = clock_now();
    struct report report;
    const char *problem = report_decode(record, size, now, &report);

    if (problem)
        return problem;
    if (!process->reported.present && wanting(recording_live()))
        note_recordings(process);

    bool collection = report.wanted_by == JITPROF_GC;
    struct occasion occasion = {process, .time = report.time};
    occasion.recordings =
        recording_select(process->reported.unread, wants_of_switch(report.wanted_by), report.time);
    if (!occasion.recordings)
        return NULL;
    if (!may_afford(process->target.uid, collection, size, now)) {
        counters.events[collection ? EVENT_COLLECTIONS_LOST : EVENT_SURVEYS_LOST]++;
        if (collection)
            tell_of_losses(process, "Some are missing: its user reported more than is kept.");
        return NULL;
    }
    /* Until a process is known, what it reports is root's. A sample in the ring may tell. */
    if (!process->identified)
        backlog_collect();
    /* In another pid namespace the thread has a number that means nothing here. */
    if (process->target.inner_pid == process->target.pid)
        occasion.tid = report.tid;
    store(&occasion, &report);
    return NULL;
}

void reported_missed(struct process *process) {
    tell_of_losses(process, "Some may be missing: libjitprof's records were not all read.");
}
