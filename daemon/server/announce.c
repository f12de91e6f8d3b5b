/* Code that a process announces over the socket. The kernel says which process sent each byte. */
#include "daemon/alloc/agents.h"
#include "daemon/counts/counts.h"
#include "daemon/engine/counters.h"
#include "daemon/engine/job.h"
#include "daemon/process/owner.h"
#include "daemon/process/tracker.h"
#include "daemon/resolver/backlog.h"
#include "daemon/sampler/sideband.h"
#include "daemon/server/connection.h"
#include "daemon/source/wire/wire.h"

static void refuse(struct connection *connection, const char *problem) {
    g_autofree char *line = g_strconcat(problem, "\n", NULL);

    counters.events[EVENT_CODE_EVENTS_MALFORMED]++;
    fd_send(connection_fd(connection), line, strlen(line), NULL);
    connection_close(connection);
}

/* The process may not last until the next review. */
static void take_registry(struct process *process, uid_t sender, int *fd) {
    feed_offer_registry(process, sender, fd);
    job_close(sender, fd);
    reported_review(process);
    if (process->reported.unread)
        backlog_advance();
}

/*
 * The kernel noted the pid when the bytes were sent. By now it may be a setuid program, or another
 * user's process. `sender` has a real uid, and the connection an effective one.
 */
static struct process *find_sender(const struct connection *connection, struct ucred sender) {
    sideband_drain();

    /* A sender outside our pid namespace has no pid here, and is never sampled. */
    struct process *process = sender.pid > 0 ? tracker_get(sender.pid, clock_now()) : NULL;
    if (!process || sender.uid == 0)
        return process;
    /* It may have come and gone since the ring was last read. */
    if (!process->identified && backlog_take())
        connection->server->tick_by(clock_now());
    if (owner_runs_as(process, sender.uid) ||
        (connection->uid != sender.uid && owner_runs_as(process, connection->uid)))
        return process;
    process = process->previous;
    if (process && process->identified && process->target.uid == sender.uid)
        return process;
    counters.events[EVENT_ANNOUNCEMENTS_FOREIGN]++;
    return NULL;
}

void announce_receive(struct connection *connection, struct inbox *inbox, struct ucred sender) {
    g_autoptr(GArray) events = code_events_new();
    const char *problem = NULL;
    struct process *process = find_sender(connection, sender);
    uint64_t now = clock_now();
    size_t used = 0;

    if (process && !process->identified)
        process->target.uid = sender.uid;

    for (;;) {
        bool registry = false;
        ssize_t size = wire_decode(inbox->bytes->data + used, inbox->bytes->len - used, now, events,
                                   &registry, &problem);

        if (size <= 0)
            break;
        const uint8_t *record = inbox->bytes->data + used;
        if (record[offsetof(struct jitprof_wire_header, type)] == JITPROF_WIRE_SAMPLER)
            agents_add(connection, process);
        used += (size_t)size;
        if (registry && process && !counts_offer(process, sender.uid, &inbox->memfd))
            take_registry(process, sender.uid, &inbox->memfd);
        if (process && wire_is_report(record) &&
            (problem = reported_take(process, record, (size_t)size)))
            break;
    }
    g_byte_array_remove_range(inbox->bytes, 0, (guint)used);

    /* What was sent just before an exec is not the new program's. */
    if (process && events->len && process->previous &&
        process->previous->target.uid == sender.uid &&
        g_array_index(events, struct code_event, events->len - 1).time < process->born)
        process = process->previous;
    if (process && events->len) {
        process->feed.kinds |= 1U << FEED_SOCKET;
        process_apply(process, CODE_LAYER_ANNOUNCED, events);
        process_flush_names(process, connection->server->store);
    }
    if (problem)
        refuse(connection, problem);
}
