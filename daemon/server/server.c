#include "daemon/server/server.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "daemon/engine/counters.h"
#include "daemon/engine/job.h"
#include "daemon/process/roster.h"
#include "daemon/sampler/recording.h"
#include "daemon/server/connection.h"
#include "daemon/server/turns.h"
#include "lib/base/clock.h"

#define RECEIVE_SIZE (64U << 10)
#define RECEIVES_IN_A_ROW 4
/* Every busy connection gets a turn before the listener's next, however many wait behind it. */
#define ACCEPTS_IN_A_ROW 256
/* So that a sender's half record, or descriptor, is never free to keep. */
#define INBOX_COST 4096
#define ACCEPT_PAUSE_US 100000

static struct server server;
static sd_event_source *listener;

static void free_inbox(void *data) {
    struct inbox *inbox = data;

    g_byte_array_unref(inbox->bytes);
    job_close(inbox->uid, &inbox->memfd);
    quota_refund(&inbox->charge);
    g_free(inbox);
}

static void clear_connection(void *data) {
    struct connection *connection = data;

    g_hash_table_unref(connection->inboxes);
    g_clear_pointer(&connection->segments, g_array_unref);
    quota_refund(&connection->charge);
}

struct connection *connection_ref(struct connection *connection) {
    return g_rc_box_acquire(connection);
}

void connection_unref(struct connection *connection) {
    g_rc_box_release_full(connection, clear_connection);
}

/* Leaves a socket's last close to the kernel, which collects sockets that only hold each other. */
static void abandon(int *fd) {
    struct fd_parcel pair;

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, pair.fds) < 0)
        return;
    fd_send(pair.fds[0], "", 1, &(struct fd_parcel){{*fd, pair.fds[1]}});
    fd_close(fd);
    fd_parcel_close(&pair);
}

/* Descriptors that are still queued on the socket are closed with it. */
static void hang_up(uid_t uid, int *fd) {
    int queued = 0;

    shutdown(*fd, SHUT_RDWR);
    ioctl(*fd, FIONREAD, &queued);
    if (queued && job_can_close(uid))
        job_close(uid, fd);
    else if (queued)
        abandon(fd);
    fd_close(fd);
}

void connection_close(struct connection *connection) {
    if (!connection->source)
        return;
    if (connection->tied)
        recording_end(connection->uid, connection->tied);
    roster_end(connection->tied);

    int fd = connection_fd(connection);
    connection->source = sd_event_source_disable_unref(connection->source);
    hang_up(connection->uid, &fd);
    connection_unref(connection);
}

static struct inbox *inbox_of(struct connection *connection, pid_t sender) {
    struct inbox *inbox = g_hash_table_lookup(connection->inboxes, GINT_TO_POINTER(sender));

    if (!inbox) {
        inbox = g_new(struct inbox, 1);
        *inbox = (struct inbox){g_byte_array_new(), connection->uid, -1};
        g_hash_table_insert(connection->inboxes, GINT_TO_POINTER(sender), inbox);
    }
    return inbox;
}

struct delivery {
    struct connection *connection;
    struct ucred sender;
    int memfd;
};

/* Only files in memory have seals. Any other file could block even fstat() or close(). */
static void take_descriptor(void *context, int fd) {
    struct delivery *delivery = context;

    if (delivery->memfd < 0 && fcntl(fd, F_GET_SEALS) >= 0)
        delivery->memfd = fd;
    else
        job_close(delivery->connection->uid, &fd);
}

static void deliver(const struct delivery *delivery, const uint8_t *bytes, size_t size) {
    struct connection *connection = delivery->connection;
    struct ucred sender = delivery->sender;
    struct inbox *inbox = inbox_of(connection, sender.pid);

    g_byte_array_append(inbox->bytes, bytes, (guint)size);
    if (delivery->memfd >= 0) {
        job_close(inbox->uid, &inbox->memfd);
        inbox->memfd = delivery->memfd;
    }
    if (connection->kind == CONNECTION_NEW)
        connection->kind = bytes[0] == '{' ? CONNECTION_COMMANDS : CONNECTION_CODE;

    if (connection->kind == CONNECTION_COMMANDS)
        command_receive(connection, inbox);
    else
        announce_receive(connection, inbox, sender);

    if (!inbox->bytes->len) {
        g_hash_table_remove(connection->inboxes, GINT_TO_POINTER(sender.pid));
    } else if (!quota_set(&inbox->charge, connection->uid, QUOTA_BUFFER_BYTES,
                          INBOX_COST + inbox->bytes->len)) {
        counters.events[EVENT_CONNECTIONS_OVER_LIMIT]++;
        connection_close(connection);
    }
}

/* Returns whether there may be more. */
static bool receive(struct connection *connection) {
    static uint8_t bytes[RECEIVE_SIZE];
    struct delivery delivery = {connection, .memfd = -1};

    /* Any byte may bring descriptors. */
    if (!job_can_close(connection->uid)) {
        counters.events[EVENT_CONNECTIONS_OVER_LIMIT]++;
        connection_close(connection);
        return false;
    }

    ssize_t size = fd_receive_each(connection_fd(connection), bytes, sizeof(bytes),
                                   &delivery.sender, take_descriptor, &delivery);
    if (size > 0)
        deliver(&delivery, bytes, (size_t)size);
    else if (size != -EAGAIN)
        connection_close(connection);
    return size > 0 && connection->source;
}

static void serve(struct connection *connection) {
    connection_ref(connection);
    for (int i = 0; i < RECEIVES_IN_A_ROW && receive(connection); i++)
        continue;
    connection_unref(connection);
}

static int on_readable(sd_event_source *source, int fd, uint32_t events, void *connection) {
    turns_ask(connection);
    return 0;
}

static int on_pause_over(sd_event_source *source, uint64_t now, void *unused) {
    sd_event_source_unref(source);
    return listener ? sd_event_source_set_enabled(listener, SD_EVENT_ON) : 0;
}

/* Takes over `accepted`. */
static void admit(int accepted) {
    auto_close int fd = accepted;
    struct connection made = {&server};
    struct ucred peer;
    socklen_t size = sizeof(peer);

    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) < 0)
        return;
    if (!quota_set(&made.charge, peer.uid, QUOTA_CONNECTIONS, 1)) {
        counters.events[EVENT_CONNECTIONS_OVER_LIMIT]++;
        hang_up(peer.uid, &fd);
        return;
    }

    made.uid = peer.uid;
    made.inboxes = g_hash_table_new_full(NULL, NULL, NULL, free_inbox);
    struct connection *connection = g_rc_box_dup(sizeof(made), &made);
    if (sd_event_add_io(server.loop, &connection->source, fd, EPOLLIN, on_readable, connection) <
        0) {
        connection_unref(connection);
        return;
    }
    fd_take(&fd);
    turns_ask(connection);
}

static int on_connect(sd_event_source *source, int listening, uint32_t events, void *unused) {
    int fd = 0;

    /* A command may be `shutdown`, which ends the listening. */
    for (int i = 0; i < ACCEPTS_IN_A_ROW && listener && fd >= 0; i++)
        if ((fd = accept4(listening, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK)) >= 0)
            admit(fd);

    /* Out of descriptors, the socket would stay readable and keep us spinning. */
    if (fd < 0 && (errno == EMFILE || errno == ENFILE)) {
        sd_event_source *pause;

        sd_event_add_time_relative(server.loop, &pause, CLOCK_MONOTONIC, ACCEPT_PAUSE_US, 0,
                                   on_pause_over, NULL);
        return sd_event_source_set_enabled(source, SD_EVENT_OFF);
    }
    return 0;
}

int server_start(const struct server *from) {
    server = *from;

    int r = turns_start(server.loop, serve);
    if (r >= 0)
        r = sd_event_add_io(server.loop, &listener, server.grant->listener, EPOLLIN, on_connect,
                            NULL);
    return r < 0 ? r : sd_event_source_set_io_fd_own(listener, true);
}

void server_stop_listening(void) {
    listener = sd_event_source_disable_unref(listener);
}
