/* One client of the socket. It is counted, since a command's answer may outlast it. */
#pragma once

#include <jansson.h>

#include "daemon/engine/quota.h"
#include "daemon/server/server.h"
#include "lib/base/fd.h"

struct connection {
    const struct server *server;
    sd_event_source *source; /* NULL once it is closed */
    uid_t uid;               /* of whoever connected */
    struct charge charge;
    enum {
        CONNECTION_NEW,
        CONNECTION_COMMANDS,
        CONNECTION_CODE
    } kind;

    /* What has been received but not used, for each process that sends: a fork shares a socket. */
    GHashTable *inboxes;

    struct store_viewer viewer;
    bool answering;   /* a command is under way, and the next must wait */
    int passed;       /* while a command starts, the memfd that came with it, or -1 */
    GArray *segments; /* that the last query listed */
    guint next_segment;
    bool samples_allocations;
    uint64_t tied; /* the recording that ends with it */
};

struct inbox {
    GByteArray *bytes;
    uid_t uid; /* the connection's */
    int memfd; /* the latest from this sender, or -1 */
    struct charge charge;
};

struct connection *connection_ref(struct connection *connection);
void connection_unref(struct connection *connection);
void connection_close(struct connection *connection);

static inline int connection_fd(const struct connection *connection) {
    return sd_event_source_get_io_fd(connection->source);
}

/* Each uses up what is whole in the inbox, and may close the connection. */
void announce_receive(struct connection *connection, struct inbox *inbox, struct ucred sender);
void command_receive(struct connection *connection, struct inbox *inbox);
