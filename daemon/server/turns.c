#include "daemon/server/turns.h"

#include "daemon/server/command.h"
#include "lib/base/clock.h"

#define ROUND_US 20000
#define ROUND_ACCURACY_US 5000
/* A longer turn means that the daemon itself was stopped. */
#define TURN_CHARGED_MAX_NS (500 * NS_PER_MS)

static struct {
    void (*serve)(struct connection *connection);
    GHashTable *lines; /* by payer: a GQueue of connections, each with a reference */
    sd_event_source *timer;
} turns;

/* By the clock, since on a busy machine a little CPU time can be all that the loop gets. */
static void take_turn(struct connection *connection) {
    uid_t uid = connection->uid;
    uint64_t before = clock_now();

    turns.serve(connection);

    uint64_t now = clock_now();
    quota_spend(uid, PACE_LOOP_US, MIN(now - before, TURN_CHARGED_MAX_NS) / NS_PER_US, now);
}

/* Returns whether the line is done with. */
static gboolean serve_line(void *payer, void *data, void *unused) {
    GQueue *line = data;

    while (line->length && quota_may_spend(GPOINTER_TO_UINT(payer), PACE_LOOP_US, clock_now())) {
        struct connection *connection = g_queue_pop_head(line);

        if (connection->source) {
            sd_event_source_set_enabled(connection->source, SD_EVENT_ON);
            take_turn(connection);
        }
        connection_unref(connection);
    }
    return !line->length;
}

static void await_round(void) {
    sd_event_source_set_time_relative(turns.timer, ROUND_US);
    sd_event_source_set_enabled(turns.timer, SD_EVENT_ONESHOT);
}

static int on_round(sd_event_source *source, uint64_t due, void *unused) {
    g_hash_table_foreach_remove(turns.lines, serve_line, NULL);
    if (g_hash_table_size(turns.lines))
        await_round();
    return 0;
}

int turns_start(sd_event *loop, void (*serve)(struct connection *connection)) {
    turns.serve = serve;
    turns.lines = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_queue_free);
    return sd_event_add_time(loop, &turns.timer, CLOCK_MONOTONIC, CLOCK_NEVER, ROUND_ACCURACY_US,
                             on_round, NULL);
}

void turns_ask(struct connection *connection) {
    void *payer = GUINT_TO_POINTER(quota_payer(connection->uid));
    GQueue *line = g_hash_table_lookup(turns.lines, payer);

    if (command_is_administrator(connection) ||
        (!line && quota_may_spend(connection->uid, PACE_LOOP_US, clock_now()))) {
        take_turn(connection);
        return;
    }
    if (!g_hash_table_size(turns.lines))
        await_round();
    if (!line)
        g_hash_table_insert(turns.lines, payer, line = g_queue_new());
    counters.events[EVENT_READS_DEFERRED]++;
    sd_event_source_set_enabled(connection->source, SD_EVENT_OFF);
    g_queue_push_tail(line, connection_ref(connection));
}
