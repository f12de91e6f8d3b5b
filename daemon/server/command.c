#include "daemon/server/command.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "daemon/engine/job.h"
#include "daemon/process/procfs.h"
#include "daemon/resolver/backlog.h"
#include "lib/control/message.h"

/* Above this, kernel.perf_event_paranoid keeps kernel stacks from ordinary users. */
#define PARANOID_ALLOWS_KERNEL 1

void command_answer(struct connection *connection, json_t *answer, const struct fd_parcel *parcel) {
    if (connection->source && message_send(connection_fd(connection), answer, parcel) < 0)
        connection_close(connection);
    json_decref(answer);
    connection->answering = false;
    connection_unref(connection);
}

void command_fail(struct connection *connection, const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *problem = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    command_answer(connection, json_pack("{so}", "error", message_text(problem)), NULL);
}

static bool is_in_group(int fd, gid_t group) {
    static gid_t groups[NGROUPS_MAX];
    socklen_t size = sizeof(groups);
    struct ucred peer;
    socklen_t peer_size = sizeof(peer);

    if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &peer_size) == 0 && peer.gid == group)
        return true;
    if (getsockopt(fd, SOL_SOCKET, SO_PEERGROUPS, groups, &size) < 0)
        return false;
    for (size_t i = 0; i < size / sizeof(gid_t); i++)
        if (groups[i] == group)
            return true;
    return false;
}

static struct store_viewer viewer_of(const struct connection *connection) {
    bool all = connection->uid == 0 ||
               is_in_group(connection_fd(connection), connection->server->grant->group);
    g_autofree char *paranoid =
        all ? NULL
            : procfs_read(open("/proc/sys/kernel/perf_event_paranoid", O_RDONLY | O_CLOEXEC));

    return (struct store_viewer){
        connection->uid, all,
        all || (paranoid && strtol(paranoid, NULL, 10) <= PARANOID_ALLOWS_KERNEL)};
}

bool command_is_administrator(const struct connection *connection) {
    return connection->uid == 0 || (connection->server->config->pid && connection->uid == getuid());
}

static bool require_administrator(struct connection *connection) {
    if (command_is_administrator(connection))
        return true;
    command_fail(connection,
                 "permission denied: only root may change or stop the daemon; use sudo");
    return false;
}

static void answer_status(void *connection) {
    command_answer(connection, status_to_json(connection), NULL);
}

static void command_status(struct connection *connection, json_t *request) {
    backlog_collect();
    answer_status(connection);
}

static void command_set(struct connection *connection, json_t *request) {
    const struct server *server = connection->server;
    const char *key = json_string_value(json_object_get(request, "key"));
    const char *value = json_string_value(json_object_get(request, "value"));

    if (!require_administrator(connection))
        return;

    g_autofree char *problem = config_set(server->config, key ?: "", value ?: "");
    if (problem) {
        command_fail(connection, "%s", problem);
        return;
    }
    sampler_control()->depth = (uint32_t)server->config->depth;
    sampler_set_frequency(server->config->frequency);
    store_set_size(server->store, server->config->store_size);
    command_answer(connection, json_object(), NULL);
}

static void command_shutdown(struct connection *connection, json_t *request) {
    const struct server *server = connection->server;

    if (!require_administrator(connection))
        return;
    command_answer(connection, json_object(), NULL);
    server->stop();
}

static const struct {
    const char *name;
    void (*run)(struct connection *connection, json_t *request);
} commands[] = {
    {"attach", command_attach},     {"attached", command_attached}, {"detach", command_detach},
    {"next", command_next},         {"query", command_query},       {"reset", command_reset},
    {"roster", command_roster},     {"set", command_set},           {"shutdown", command_shutdown},
    {"stack", command_stack},       {"status", command_status},     {"heap", command_heap},
    {"census", command_census},     {"peek", command_peek},         {"segment", command_segment},
    {"segments", command_segments},
};

static void run(struct connection *connection, json_t *request) {
    const char *name = json_string_value(json_object_get(request, "command"));

    connection_ref(connection)->answering = true;
    if (!name) {
        command_fail(connection, "the request is not a JSON object with a command");
        return;
    }
    if (json_integer_value(json_object_get(request, "version")) != MESSAGE_VERSION) {
        command_fail(connection,
                     "the daemon is of another release (" JITPROF_VERSION "): restart it");
        return;
    }

    for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
        if (strcmp(name, commands[i].name) == 0) {
            connection->viewer = viewer_of(connection);
            commands[i].run(connection, request);
            return;
        }
    }
    command_fail(connection, "the daemon has no command \"%s\"", name);
}

void command_receive(struct connection *connection, struct inbox *inbox) {
    GByteArray *bytes = inbox->bytes;
    const uint8_t *newline = memchr(bytes->data, '\n', bytes->len);

    /* One request at a time, each of bounded size. */
    if (connection->answering || bytes->len > MESSAGE_REQUEST_MAX ||
        (newline && newline + 1 != bytes->data + bytes->len)) {
        connection_close(connection);
    } else if (newline) {
        json_auto_t *request = json_loadb((const char *)bytes->data, bytes->len, 0, NULL);

        g_byte_array_set_size(bytes, 0);
        connection->passed = fd_take(&inbox->memfd);
        run(connection, request);
        job_close(connection->uid, &connection->passed);
    }
}
