/* Commands on what is stored. The daemon reads no samples for a query: it hands out the files. */
#include <errno.h>
#include <unistd.h>

#include "daemon/counts/counts.h"
#include "daemon/resolver/backlog.h"
#include "daemon/server/command.h"

#define RECENT_NS (600 * NS_PER_S)

struct errand {
    struct connection *connection;
    struct profile_selection selection;
    bool latest;
    bool counters;     /* a query wants them read, and a reset is of them alone */
    json_t *recording; /* that a query covers, or NULL */
    bool zeroed;
};

/* Runs `then` once all that has been taken of `owner`, as backlog_sync() has it, is stored. */
static void after_sync(struct connection *connection, json_t *request, uid_t owner,
                       void (*then)(void *errand)) {
    struct errand errand = {connection, .latest = json_is_true(json_object_get(request, "latest")),
                            .counters = json_is_true(json_object_get(request, "counters"))};

    if (profile_selection_from_json(json_object_get(request, "selection"), &errand.selection) < 0)
        command_fail(connection, "the selection is malformed");
    else
        backlog_sync(owner, then, g_memdup2(&errand, sizeof(errand)));
}

/* Takes over `selection`. */
static void list_segments(struct connection *connection, struct profile_selection *selection) {
    g_clear_pointer(&connection->segments, g_array_unref);
    connection->segments = store_list(connection->server->store, &connection->viewer, selection);
    connection->next_segment = 0;
    profile_selection_clear(selection);
}

static void answer_query(void *data, bool counters_read) {
    g_autofree struct errand *errand = data;
    struct connection *connection = errand->connection;

    store_flush(connection->server->store);
    list_segments(connection, &errand->selection);
    command_answer(connection,
                   json_pack("{so so? sb si}", "status", status_to_json(connection), "recording",
                             errand->recording, "counters_stale", !counters_read, "segments",
                             (int)connection->segments->len),
                   NULL);
}

static void start_query(void *data) {
    struct errand *errand = data;
    struct connection *connection = errand->connection;
    const struct recording *recording = errand->latest ? recording_latest(connection->uid) : NULL;

    if (recording && (recording->live || recording->end + RECENT_NS >= clock_now())) {
        profile_selection_clear(&errand->selection);
        errand->selection = (struct profile_selection){.recording = recording->id};
        errand->recording = status_of_recording(recording);
    }
    if (errand->counters)
        counts_run(COUNTS_READ, &connection->viewer, &errand->selection, answer_query, errand);
    else
        answer_query(errand, true);
}

void command_query(struct connection *connection, json_t *request) {
    after_sync(connection, request, connection->viewer.all_users ? 0 : connection->uid,
               start_query);
}

void command_peek(struct connection *connection, json_t *request) {
    uint64_t until =
        store_written_until(connection->server->store, &connection->viewer) + clock_wall_offset();
    struct profile_selection selection = {0};

    if (profile_selection_from_json(json_object_get(request, "selection"), &selection) < 0) {
        command_fail(connection, "the selection is malformed");
        return;
    }
    list_segments(connection, &selection);
    command_answer(connection, json_pack("{sI}", "stored_until_ns", (json_int_t)until), NULL);
}

/* Closes the file, which `result` says whether there is. */
static void hand_over(struct connection *connection, int result, json_t *reply,
                      struct profile_file file) {
    struct fd_parcel parcel = {{file.fd, file.kernel_fd}};

    if (result < 0 && result != -ENOENT) {
        json_decref(reply);
        command_fail(connection, "the daemon cannot open a segment of its store: %s",
                     strerror(-result));
        return;
    }
    command_answer(connection, reply, &parcel);
    fd_parcel_close(&parcel);
}

void command_next(struct connection *connection, json_t *request) {
    struct store *store = connection->server->store;
    struct profile_file file = {-1, -1};
    uint64_t serial = 0;
    int r = -ENOENT;

    /* Those that have been evicted since the query are passed over. */
    while (r == -ENOENT && connection->segments &&
           connection->next_segment < connection->segments->len) {
        serial = g_array_index(connection->segments, uint64_t, connection->next_segment++);
        r = store_open_segment(store, serial, &connection->viewer, &file);
    }

    bool closed = r == 0 && store_version(store, serial).closed;
    hand_over(connection, r, json_pack("{sb sb}", "done", r < 0, "closed", closed), file);
}

static void answer_segments(void *data) {
    struct connection *connection = data;
    struct store *store = connection->server->store;
    json_t *list = json_array();

    store_flush(store);

    g_autoptr(GArray) serials =
        store_list(store, &connection->viewer, &(struct profile_selection){0});
    for (guint i = 0; i < serials->len; i++)
        json_array_append_new(list, json_integer(g_array_index(serials, json_int_t, i)));
    command_answer(connection,
                   json_pack("{so sb si sI}", "serials", list, "all_users",
                             connection->viewer.all_users, "pid", getpid(), "evictions",
                             (json_int_t)store_stats(store).evicted_segments),
                   NULL);
}

void command_segments(struct connection *connection, json_t *request) {
    backlog_sync(connection->viewer.all_users ? 0 : connection->uid, answer_segments, connection);
}

void command_segment(struct connection *connection, json_t *request) {
    struct store *store = connection->server->store;
    uint64_t serial = (uint64_t)json_integer_value(json_object_get(request, "serial"));
    struct profile_file file = {-1, -1};
    int r = store_open_segment(store, serial, &connection->viewer, &file);
    struct store_version version = r < 0 ? (struct store_version){0} : store_version(store, serial);

    hand_over(connection, r,
              json_pack("{sb sI sb}", "gone", r < 0, "generation", (json_int_t)version.generation,
                        "closed", version.closed),
              file);
}

static void answer_reset(void *data, int result, uint64_t n_deleted) {
    g_autofree struct errand *errand = data;
    struct connection *connection = errand->connection;

    if (result == -EBUSY)
        command_refuse(connection, "you have too many resets waiting: try again when one is done");
    else if (result < 0)
        command_fail(connection, "not everything could be deleted: %s", strerror(-result));
    else if (!errand->zeroed)
        command_fail(connection,
                     "the block counters of some process could not be zeroed; try again");
    else
        command_answer(connection, json_pack("{sI}", "samples", (json_int_t)n_deleted), NULL);
}

/* The group may see everyone's samples, but not delete them. */
static struct store_viewer own_view(const struct connection *connection) {
    return (struct store_viewer){connection->uid, connection->uid == 0};
}

static void delete_stored(void *data, bool zeroed) {
    struct errand *errand = data;
    struct store_viewer own = own_view(errand->connection);

    errand->zeroed = zeroed;
    errand->selection.only_records = errand->counters ? PROFILE_RECORDS_OF_COUNTERS : 0;
    store_reset(errand->connection->server->store, &own, &errand->selection, answer_reset, errand);
}

/* The counters of a live process come first, or the next query would bring them back. */
static void start_reset(void *data) {
    struct errand *errand = data;
    struct store_viewer own = own_view(errand->connection);

    counts_run(errand->counters ? COUNTS_ZERO : COUNTS_ERASE, &own, &errand->selection,
               delete_stored, errand);
}

void command_reset(struct connection *connection, json_t *request) {
    /* A sample that was still waiting would outlive the reset. */
    after_sync(connection, request, connection->uid ?: BACKLOG_EVERYONE, start_reset);
}
