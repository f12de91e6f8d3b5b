/* Commands on what is stored. The daemon reads no samples for a query: it hands out the files. */
#include <errno.h>

#include "daemon/resolver/backlog.h"
#include "daemon/server/command.h"

#define RECENT_NS (600 * NS_PER_S)

struct errand {
    struct connection *connection;
    struct profile_selection selection;
    bool latest;
};

/* Runs `then` once everything taken so far is in the store. */
static void after_sync(struct connection *connection, json_t *request, void (*then)(void *errand)) {
    struct errand errand = {connection, .latest = json_is_true(json_object_get(request, "latest"))};

    if (profile_selection_from_json(json_object_get(request, "selection"), &errand.selection) < 0)
        command_fail(connection, "the selection is malformed");
    else
        backlog_sync(connection->viewer.all_users ? 0 : connection->uid, then,
                     g_memdup2(&errand, sizeof(errand)));
}

static void answer_query(void *data) {
    g_autofree struct errand *errand = data;
    struct connection *connection = errand->connection;
    struct store *store = connection->server->store;
    const struct recording *recording = errand->latest ? recording_latest(connection->uid) : NULL;

    if (recording && !recording->live && recording->end + RECENT_NS < clock_now())
        recording = NULL;
    if (recording) {
        profile_selection_clear(&errand->selection);
        errand->selection = (struct profile_selection){.recording = recording->id};
    }

    store_flush(store);
    g_clear_pointer(&connection->segments, g_array_unref);
    connection->segments = store_list(store, &connection->viewer, &errand->selection);
    connection->next_segment = 0;
    profile_selection_clear(&errand->selection);
    command_answer(connection,
                   json_pack("{so so}", "status", status_to_json(connection), "recording",
                             recording ? status_of_recording(recording) : json_null()),
                   NULL);
}

void command_query(struct connection *connection, json_t *request) {
    after_sync(connection, request, answer_query);
}

void command_next(struct connection *connection, json_t *request) {
    struct profile_file file = {-1, -1};
    int r = -ENOENT;

    /* Those that have been evicted since the query are passed over. */
    while (r == -ENOENT && connection->segments &&
           connection->next_segment < connection->segments->len)
        r = store_open_segment(
            connection->server->store,
            g_array_index(connection->segments, uint64_t, connection->next_segment++),
            &connection->viewer, &file);
    if (r < 0 && r != -ENOENT) {
        command_fail(connection, "the daemon cannot open a segment of its store: %s", strerror(-r));
        return;
    }

    struct fd_parcel parcel = {{file.fd, file.kernel_fd}};
    command_answer(connection, json_pack("{sb}", "done", r < 0), &parcel);
    fd_parcel_close(&parcel);
}

static void answer_reset(void *connection, int result, uint64_t n_deleted) {
    if (result < 0)
        command_fail(connection, "not everything could be deleted: %s", strerror(-result));
    else
        command_answer(connection, json_pack("{sI}", "samples", (json_int_t)n_deleted), NULL);
}

static void start_reset(void *data) {
    g_autofree struct errand *errand = data;
    struct connection *connection = errand->connection;
    /* The group may see everyone's samples, but not delete them. */
    struct store_viewer own = {connection->uid, connection->uid == 0};

    store_reset(connection->server->store, &own, &errand->selection, answer_reset, connection);
}

void command_reset(struct connection *connection, json_t *request) {
    after_sync(connection, request, start_reset);
}
