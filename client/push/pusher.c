#include "client/push/pusher.h"

#include <inttypes.h>
#include <stdlib.h>

#include "client/command/progress.h"
#include "client/command/times.h"
#include "client/push/history.h"
#include "client/push/outbox.h"
#include "client/push/pack.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"

#define SLOT_SECONDS 15 /* the step of Pyroscope's graphs */

struct pusher {
    const struct push_plan *plan;
    struct state *state;
    struct remote *remote;
    uint64_t ready;      /* samples before this wall time have waited long enough for their names */
    uint64_t collect_at; /* monotonic */
    uint64_t send_at;
    unsigned failures; /* of requests, in a row */
    bool is_behind;    /* the last round did not reach `ready` */
    bool has_warned;
};

static void tell_of_round(struct pusher *pusher, uint64_t since, struct losses lost) {
    const struct losses *all = &pusher->state->lost;
    g_autofree char *when = times_format(since);

    if (lost.segments)
        log_line("warning: %" PRId64 " segments (%" PRId64
                 " in all) left the store or were damaged before they "
                 "were sent, so there is a gap after %s; a larger store-size outlasts a longer "
                 "outage",
                 lost.segments, all->segments, when);
    if (lost.samples)
        log_line("warning: %" PRId64 " samples (%" PRId64
                 " in all) from about %s or before are not sent: "
                 "the store rewrote their segment, and they cannot be told from those that were",
                 lost.samples, all->samples, when);
    if (lost.resets)
        log_line("warning: %" PRId64 " segments (%" PRId64
                 " in all) were reset; if they had just been given "
                 "samples from before %s, those are not sent",
                 lost.resets, all->resets, when);
    if (!pusher->state->position.all_users && !pusher->has_warned)
        log_line("warning: only this user's processes are sent; the group jitprof sees all");
    pusher->has_warned = true;
}

/* Moves at most a minute from the store to the outbox. -EAGAIN leaves all as it was. */
static int take_round(struct pusher *pusher) {
    const uint64_t minute = ROUND_SECONDS * NS_PER_S;
    struct state *state = pusher->state;
    uint64_t since = state->position.until;
    uint64_t next =
        pusher->is_behind ? MIN(collect_next_time(&state->position), pusher->ready) : since;
    uint64_t until = MIN(pusher->ready, round_down(next, minute) + minute);
    bool in_slots = pusher->plan->interval % (SLOT_SECONDS * NS_PER_S) == 0;
    g_autoptr(Pack) pack = pack_new(&pusher->plan->labels,
                                    in_slots ? SLOT_SECONDS * NS_PER_S : pusher->plan->interval);
    struct profile_visitor visitor = pack_visitor(pack);
    struct losses lost;

    if (history_collect(&state->position, until, &visitor, &lost) < 0)
        return -EAGAIN;
    state->lost.segments += lost.segments;
    state->lost.samples += lost.samples;
    state->lost.resets += lost.resets;
    if (pack_finish(pack, state) < 0 || state_save(state) < 0)
        return -EIO;
    tell_of_round(pusher, since, lost);
    return 0;
}

static int collect_next(struct pusher *pusher) {
    uint64_t now = clock_read(CLOCK_REALTIME) - pusher->plan->delay;

    if (!pusher->plan->once || !pusher->ready)
        pusher->ready = round_down(now, pusher->plan->interval);

    int result = take_round(pusher);
    pusher->is_behind = result == 0 && (uint64_t)pusher->state->position.until < pusher->ready;
    /* Each host keeps the phase that it started with, which spreads a fleet's requests. */
    if (!pusher->is_behind)
        pusher->collect_at =
            pusher->plan->once ? CLOCK_NEVER : clock_now() + pusher->plan->interval;
    return result == -EAGAIN && !pusher->plan->once ? 0 : result;
}

static int send_next(struct pusher *pusher) {
    g_autoptr(GBytes) body = state_read_part(pusher->state, outbox_next(pusher->state));
    struct answer answer = body ? remote_send(pusher->remote, body)
                                : (struct answer){VERDICT_INVALID, "their file is unreadable"};
    int result = outbox_settle(pusher->state, &answer);

    if (result != 0) {
        if (pusher->failures && answer.verdict == VERDICT_TAKEN)
            log_line("sending again, after %u failed requests", pusher->failures);
        pusher->failures = 0;
        return MIN(result, 0);
    }
    if (pusher->plan->once)
        return log_fail(-EIO, "cannot send: %s; the samples wait for the next run", answer.cause);

    uint64_t pause = outbox_backoff(++pusher->failures, pusher->plan->interval);
    pause = MAX(pause, answer.wait_ns);
    g_autofree char *span = times_format_span(pause);
    log_line("cannot send: %s; trying again in %s", answer.cause, span);
    pusher->send_at = clock_now() + pause;
    return 0;
}

/* Returns false when it is told to stop. A request is never cut short, or its fate is unknown. */
static bool sleep_until(const struct pusher *pusher, uint64_t time) {
    uint64_t now = clock_now(), span = time > now ? time - now : 0;
    struct timespec limit = {(time_t)(span / NS_PER_S), (long)(span % NS_PER_S)};

    return sigtimedwait(&pusher->plan->stops, NULL, &limit) < 0;
}

static int serve(struct pusher *pusher) {
    __attribute__((cleanup(progress_end))) struct progress progress = {0};
    uint64_t start = pusher->state->position.until;

    if (pusher->plan->once)
        progress_begin(&progress, "Sending samples");
    for (int result = 0; result == 0;) {
        uint64_t collect_at = outbox_wants_more(pusher->state) ? pusher->collect_at : CLOCK_NEVER;
        uint64_t send_at = pusher->state->outbox->len ? pusher->send_at : CLOCK_NEVER;

        if (MIN(collect_at, send_at) == CLOCK_NEVER ||
            !sleep_until(pusher, MIN(collect_at, send_at)))
            return EXIT_SUCCESS;
        if (collect_at <= clock_now())
            result = collect_next(pusher);
        else if (send_at <= clock_now())
            result = send_next(pusher);
        if (pusher->ready > start)
            progress_set(&progress, (double)(pusher->state->position.until - start) /
                                        (double)(pusher->ready - start));
    }
    return EXIT_FAILURE;
}

int pusher_run(const struct push_plan *plan, struct state *state, struct remote *remote) {
    return serve(&(struct pusher){plan, state, remote});
}
