/*
 * Attaching: check whose the processes are, start the recording, and say what was found.
 *
 * One `struct attaching` goes through the steps below, from the last to the first, and only the
 * present step refers to it. Whichever answers the connection frees it.
 */
#include <errno.h>

#include "daemon/alloc/alloc.h"
#include "daemon/engine/job.h"
#include "daemon/gc/watch.h"
#include "daemon/offcpu/outside.h"
#include "daemon/probe/program.h"
#include "daemon/process/roster.h"
#include "daemon/process/tracker.h"
#include "daemon/resolver/backlog.h"
#include "daemon/sampler/sideband.h"
#include "daemon/server/candidate.h"
#include "daemon/snapshot/snapshot.h"
#include "lib/control/message.h"
#include "lib/control/wants.h"

#define REHEARSAL_NS (4 * NS_PER_S)
#define PIDS_MAX 256
/* Every busy CPU ticks at the highest rate that anyone has asked for, whoever runs on it. */
#define USER_FREQUENCY_MAX 4000
#define SECONDS_MAX (INT64_C(366) * 24 * 3600)

struct attaching {
    struct connection *connection;
    json_int_t frequency;
    json_int_t seconds;
    int kinds;
    int tied;
    int inspect;
    uint64_t asked;
    unsigned held;      /* the kinds whose programs it keeps loaded */
    size_t n_preparing; /* what the start still waits for */
    json_t *recording;
    size_t n_candidates;
    struct candidate candidates[];
};

#define FOR_EACH_CANDIDATE(each, attaching)                                                        \
    for (struct candidate * (each) = (attaching)->candidates;                                      \
         (each) < (attaching)->candidates + (attaching)->n_candidates; (each)++)

static void free_attaching(struct attaching *attaching) {
    program_release(attaching->held);
    FOR_EACH_CANDIDATE (each, attaching)
        candidate_clear(each);
    g_free(attaching);
}

static void identify(void *data) {
    struct attaching *attaching = data;

    FOR_EACH_CANDIDATE (each, attaching)
        candidate_identify(each);
}

/* If it returns false, it has answered. */
static bool admit(struct attaching *attaching) {
    FOR_EACH_CANDIDATE (each, attaching)
        if (!candidate_admit(each, attaching->connection, false))
            return false;
    return true;
}

static void answer(void *data) {
    struct attaching *attaching = data;
    json_t *found = json_array();

    FOR_EACH_CANDIDATE (each, attaching)
        if (each->process && attaching->inspect)
            json_array_append_new(found, candidate_describe(each));
    command_answer(attaching->connection,
                   json_pack("{so so}", "recording", attaching->recording, "processes", found),
                   NULL);
    free_attaching(attaching);
}

static void start_roster(const struct connection *connection, pid_t pid) {
    sideband_drain();

    struct process *root = tracker_get(pid, clock_now());
    if (root)
        roster_start(connection->tied, connection->uid, root);
}

/* If it returns NULL, it has answered. */
static const struct recording *start_recording(struct attaching *attaching, const GArray *pids) {
    struct connection *connection = attaching->connection;
    uint64_t end = attaching->seconds ? clock_now() + attaching->seconds * NS_PER_S : CLOCK_NEVER;
    int scheduler = MIN(program_get(PROGRAM_WAKEUPS), program_get(PROGRAM_SWITCHES));
    const struct recording *recording;

    if (attaching->kinds & WANT_OFF_CPU && scheduler < 0)
        command_fail(connection,
                     "cannot follow the scheduler for --off-cpu: %s; see the daemon's log",
                     g_strerror(-scheduler));
    else if (!connection->source || (attaching->tied && connection->tied) ||
             recording_start(connection->uid, pids, attaching->frequency,
                             attaching->kinds & WANTS_ALL, end, &recording) < 0)
        command_refuse(connection, "too many recordings: end one with `jitprof-ctl detach PID`");
    else
        return recording;
    return NULL;
}

static void start(void *data) {
    struct attaching *attaching = data;
    struct connection *connection = attaching->connection;
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));

    FOR_EACH_CANDIDATE (each, attaching)
        g_array_append_val(pids, each->target.pid);

    const struct recording *recording = admit(attaching) ? start_recording(attaching, pids) : NULL;
    if (!recording) {
        free_attaching(attaching);
        return;
    }
    if (attaching->tied)
        connection->tied = recording->id;
    if (attaching->tied && !attaching->inspect)
        start_roster(connection, g_array_index(pids, pid_t, 0));
    FOR_EACH_CANDIDATE (each, attaching) {
        if (attaching->kinds & WANT_OFF_CPU)
            outside_adopt(&each->target, recording->start);
        if (each->process)
            gc_watch_follow(each->process);
    }
    attaching->recording = status_of_recording(recording);
    connection->server->tick_by(clock_now());
    alloc_settle(pids, answer, attaching);
}

/* Preparing can take seconds, in which a pid can become someone else's. */
static void confirm(void *data) {
    struct attaching *attaching = data;

    FOR_EACH_CANDIDATE (each, attaching)
        candidate_confirm(each);
}

static void place_gc_probes(void *data) {
    struct attaching *attaching = data;

    FOR_EACH_CANDIDATE (each, attaching)
        if (attaching->kinds & WANT_GC && each->process &&
            !gc_watch_prepare(each->process, attaching->asked, place_gc_probes, attaching))
            return;
    job_submit_for(attaching->connection->uid, confirm, start, attaching);
}

static void on_prepared(void *data) {
    struct attaching *attaching = data;

    if (--attaching->n_preparing == 0)
        place_gc_probes(attaching);
}

static void on_rehearsed(void *attaching, int result, struct profile_file file, size_t n_left_out) {
    on_prepared(attaching);
}

/* A first wait may be a long one. A snapshot leaves the collector with all that its walk needs. */
static void rehearse(struct attaching *attaching, const struct candidate *candidate) {
    const struct connection *connection = attaching->connection;
    struct snapshot_order order = {connection->server->loop,
                                   connection->server->store,
                                   connection->viewer,
                                   candidate->target,
                                   on_rehearsed,
                                   attaching,
                                   REHEARSAL_NS};

    attaching->n_preparing += snapshot_start(&order) == 0;
}

/* A runtime's frames have no names until its reader is open, so the recording waits for that. */
static void prepare(void *data) {
    struct attaching *attaching = data;

    if (!admit(attaching)) {
        free_attaching(attaching);
        return;
    }
    FOR_EACH_CANDIDATE (each, attaching)
        candidate_introduce(each, !attaching->inspect);
    attaching->n_preparing = 2; /* the programs, and the sync */
    attaching->held = attaching->kinds;
    program_hold(attaching->held, on_prepared, attaching);
    FOR_EACH_CANDIDATE (each, attaching)
        if (attaching->kinds & WANT_OFF_CPU && attaching->inspect)
            rehearse(attaching, each);
    backlog_sync(attaching->connection->uid, on_prepared, attaching);
}

void command_attach(struct connection *connection, json_t *request) {
    json_t *pids = json_object_get(request, "pids");
    struct attaching asked = {connection, .asked = clock_now(),
                              .n_candidates = json_array_size(pids)};

    if (json_unpack(request, "{sI sI s?b s?b s?i}", "frequency", &asked.frequency, "seconds",
                    &asked.seconds, "tied", &asked.tied, "inspect", &asked.inspect, "kinds",
                    &asked.kinds) < 0 ||
        asked.seconds < !asked.tied || asked.seconds > SECONDS_MAX) {
        command_fail(connection, "a recording takes a frequency, and a length of up to a year");
    } else if (asked.frequency < 1 || asked.frequency > MESSAGE_FREQUENCY_MAX) {
        command_fail(connection, "the frequency must be from 1 to %d", MESSAGE_FREQUENCY_MAX);
    } else if (!command_is_administrator(connection) && asked.frequency > USER_FREQUENCY_MAX) {
        command_refuse(connection, "only root may sample at over %d Hz: lower -F, or use sudo",
                       USER_FREQUENCY_MAX);
    } else if (asked.n_candidates < 1 || asked.n_candidates > PIDS_MAX) {
        command_fail(connection, "a recording takes 1 to %d processes", PIDS_MAX);
    } else {
        struct attaching *attaching =
            g_malloc0(sizeof(asked) + asked.n_candidates * sizeof(struct candidate));

        *attaching = asked;
        for (size_t i = 0; i < asked.n_candidates; i++)
            attaching->candidates[i].asked = command_pid(json_array_get(pids, i));
        job_submit_for(connection->uid, identify, prepare, attaching);
    }
}

static void answer_not_attached(void *connection) {
    command_answer(connection, json_pack("{sb}", "attached", false), NULL);
}

void command_attached(struct connection *connection, json_t *request) {
    if (recording_is_attached(connection->uid, command_pid(json_object_get(request, "pid"))))
        command_answer(connection, json_pack("{sb}", "attached", true), NULL);
    else
        backlog_sync(connection->uid, answer_not_attached, connection);
}

void command_roster(struct connection *connection, json_t *request) {
    sideband_drain();
    command_answer(connection, roster_take(connection->tied), NULL);
}

void command_detach(struct connection *connection, json_t *request) {
    json_int_t id = json_integer_value(json_object_get(request, "recording"));
    pid_t pid = command_pid(json_object_get(request, "pid"));

    /* A recording that has ended by itself is as the caller wants it. */
    if (id)
        recording_end(connection->uid, (uint64_t)id);
    sideband_drain();
    connection->server->tick_by(clock_now());
    if (id || recording_detach(connection->uid, pid))
        command_answer(connection, json_object(), NULL);
    else
        command_fail(connection, "you have no recording of process %d: see `jitprof-ctl status`",
                     pid);
}
