/*
 * The commands for a census of a heap: how one can be had, having the runtime's reader take one,
 * and storing one that the client has got from the runtime itself.
 */

#include "daemon/engine/job.h"
#include "daemon/process/procfs.h"
#include "daemon/resolver/backlog.h"
#include "daemon/resolver/timed.h"
#include "daemon/server/candidate.h"
#include "lib/control/message.h"
#include "lib/profile/census.h"

#define RANGES_MAX 65536

struct asking {
    struct connection *connection;
    struct candidate candidate;
    struct charge charge;
    /* A job. While it runs, the process is held, and its open reader does not change. */
    job_fn *run, *done;
    struct census_order order;
    const struct runtime_reader *ops;
    uid_t uid; /* who asks */
    int file;  /* a memfd with the census, or -1 */
    GVariant *census;
    const char *problem;
};

static void free_asking(struct asking *asking) {
    candidate_clear(&asking->candidate);
    quota_refund(&asking->charge);
    job_close(asking->uid, &asking->file);
    g_clear_pointer(&asking->census, g_variant_unref);
    g_free(asking);
}

static void fail(struct asking *asking, const char *problem) {
    command_fail(asking->connection, "cannot take a census of process %d: %s",
                 asking->candidate.asked, problem);
    free_asking(asking);
}

static void check_attach(void *data) {
    struct asking *asking = data;

    if (asking->ops && asking->ops->attach_obstacle)
        asking->problem = asking->ops->attach_obstacle(&asking->order);
}

static void answer_plan(void *data) {
    struct asking *asking = data;
    const struct runtime_reader *ops = asking->ops;
    const char *way = ops && ops->census ? "walk" : ops && ops->attach_obstacle ? "attach" : NULL;

    if (asking->problem) {
        fail(asking, asking->problem);
        return;
    }
    command_answer(
        asking->connection,
        json_pack("{so ss?}", "process", candidate_describe(&asking->candidate), "way", way), NULL);
    free_asking(asking);
}

static void keep_range(void *ranges, const struct procfs_mapping *mapping) {
    if (mapping->writable && !mapping->inode && ((GArray *)ranges)->len < RANGES_MAX)
        g_array_append_val(ranges, ((struct census_range){mapping->start, mapping->end}));
}

static void walk(void *data) {
    struct asking *asking = data;
    g_autoptr(GArray) ranges = g_array_new(FALSE, FALSE, sizeof(struct census_range));

    asking->problem = "its heap cannot be read from outside";
    if (!asking->ops || !asking->ops->census)
        return;
    procfs_each_mapping(
        request_call(&(struct request){REQUEST_PROC, asking->candidate.target}, "maps", -1),
        keep_range, ranges);
    asking->order.ranges = (const struct census_range *)ranges->data;
    asking->order.n_ranges = ranges->len;

    GVariant *census = asking->ops->census(&asking->order, &asking->problem);
    if (census) {
        asking->census = g_variant_ref_sink(census);
        asking->file = census_to_file(census);
    }
}

static void receive(void *data) {
    struct asking *asking = data;

    asking->census = census_from_file(asking->file);
    asking->problem = "what was sent is not a census";
}

static void store_and_answer(void *data) {
    struct asking *asking = data;
    struct process *process = asking->candidate.process;
    const struct occasion occasion = {process, recording_mask(process->target.pid), clock_now()};

    if (!asking->census) {
        fail(asking, asking->problem);
    } else if (!timed_store(&occasion, PROFILE_RECORD_CENSUS, asking->census)) {
        fail(asking, "the store cannot be written; see the daemon's log");
    } else {
        command_answer(asking->connection,
                       json_pack("{sI}", "time_ns", (json_int_t)clock_read(CLOCK_REALTIME)),
                       &(struct fd_parcel){{MAX(asking->file, -1), -1}});
        free_asking(asking);
    }
}

static void on_introduced(void *data) {
    struct asking *asking = data;
    struct process *process = asking->candidate.process;
    const struct reader *reader = &process->reader;

    /* After an exec, the process may be another user's. */
    if (process->ended != CLOCK_NEVER) {
        fail(asking, "it has exited");
        return;
    }
    /* Otherwise only a sample tells these. */
    if (!process->identified)
        g_strlcpy(process->comm, asking->candidate.comm, sizeof(process->comm));
    process->cgroup = process->cgroup ?: g_strdup(asking->candidate.cgroup);
    if (reader->state == READER_OPEN) {
        asking->ops = reader->ops;
        asking->order = (struct census_order){reader->facts, reader->bias, reader->memory};
    }
    job_submit_for(process->target.uid, asking->run, asking->done, asking);
}

static void on_identified(void *data) {
    struct asking *asking = data;

    if (!candidate_admit(&asking->candidate, asking->connection, false))
        free_asking(asking);
    else if (!candidate_introduce(&asking->candidate, false))
        fail(asking, "the daemon follows too many processes");
    else
        backlog_sync(asking->connection->uid, on_introduced, asking);
}

static void identify(void *data) {
    candidate_identify(&((struct asking *)data)->candidate);
}

static void start(struct connection *connection, json_t *request, job_fn *run, job_fn *done) {
    struct asking *asking = g_new(struct asking, 1);

    *asking = (struct asking){connection,
                              {command_pid(json_object_get(request, "pid"))},
                              .run = run,
                              .done = done,
                              .uid = connection->uid,
                              .file = fd_take(&connection->passed)};
    if (quota_set(&asking->charge, connection->uid, QUOTA_CENSUSES, 1)) {
        job_submit_for(connection->uid, identify, on_identified, asking);
        return;
    }
    counters.events[EVENT_COMMANDS_OVER_LIMIT]++;
    fail(asking, "you are taking too many at once; try again when one is done");
}

void command_heap(struct connection *connection, json_t *request) {
    start(connection, request, check_attach, answer_plan);
}

void command_census(struct connection *connection, json_t *request) {
    start(connection, request, connection->passed >= 0 ? receive : walk, store_and_answer);
}
