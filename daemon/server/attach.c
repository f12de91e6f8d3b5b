/* Attaching: check whose the processes are, start the recording, and say what was found. */
#include <errno.h>

#include "daemon/engine/job.h"
#include "daemon/process/inspect.h"
#include "daemon/process/roster.h"
#include "daemon/process/tracker.h"
#include "daemon/resolver/backlog.h"
#include "daemon/runtime/runtime.h"
#include "daemon/sampler/sideband.h"
#include "daemon/server/command.h"
#include "daemon/unwind/publish.h"
#include "lib/control/message.h"

#define PIDS_MAX 256
#define SECONDS_MAX (INT64_C(366) * 24 * 3600)

struct candidate {
    pid_t asked;
    struct target target; /* its pid is 0 if there is no such process */
    char comm[COLLECTOR_COMM_SIZE];
    char *cgroup;
    struct process *process;
};

struct attaching {
    struct connection *connection;
    json_int_t frequency;
    json_int_t seconds;
    int tied;
    int inspect;
    json_t *recording;
    size_t n_candidates;
    struct candidate candidates[];
};

#define END(attaching) ((attaching)->candidates + (attaching)->n_candidates)

static void free_attaching(struct attaching *attaching) {
    for (struct candidate *each = attaching->candidates; each < END(attaching); each++) {
        g_free(each->cgroup);
        process_unref(each->process);
    }
    g_free(attaching);
}

static void identify(void *data) {
    struct attaching *attaching = data;

    for (struct candidate *each = attaching->candidates; each < END(attaching); each++) {
        struct target target = {each->asked, each->asked};

        if (each->asked > 0 && inspect_identity(&target, each->comm)) {
            each->target = target;
            each->cgroup = inspect_cgroup(&target);
        }
    }
}

static bool is_below(const char *cgroup, const char *scope) {
    size_t length = strlen(scope);

    return cgroup && g_str_has_prefix(cgroup, scope) &&
           (length == 1 || cgroup[length] == '/' || !cgroup[length]);
}

/* Answers, and returns false, if the caller cannot have it recorded. */
static bool admit(struct connection *connection, const struct candidate *candidate) {
    const char *scope = connection->server->grant->scope;

    if (!candidate->target.pid) {
        command_fail(connection, "no such process: %d; check the pid with ps", candidate->asked);
    } else if (connection->uid != 0 && connection->uid != store_owner_of(connection->server->store,
                                                                         candidate->target.owner)) {
        command_fail(connection,
                     "permission denied: process %d is not yours, or is setuid; use sudo",
                     candidate->asked);
    } else if (scope && !is_below(candidate->cgroup, scope)) {
        g_autofree char *problem =
            g_strdup_printf("process %d is outside the cgroup that this daemon samples, %s",
                            candidate->asked, scope);

        command_answer(connection,
                       json_pack("{so sb}", "error", message_text(problem), "out_of_scope", true),
                       NULL);
    } else {
        return true;
    }
    return false;
}

static json_t *describe_found(const struct candidate *candidate) {
    const struct process *process = candidate->process;
    const char *runtime = process->runtime ? process->runtime->name : NULL;
    const char *version = runtime ? process->runtime_label + strlen(runtime) : "";
    g_autofree char *hint = process_hint(process);
    json_t *names = json_array();

    for (int kind = 0; kind < FEED_KIND_COUNT; kind++)
        if (process_name_sources(process) & 1U << kind)
            json_array_append_new(names, json_string(feed_kind_names[kind]));
    return json_pack("{si so so so so so so}", "pid", candidate->target.pid, "comm",
                     message_text(candidate->comm), "runtime", message_text(runtime), "version",
                     message_text(*version ? version + 1 : NULL), "names", names, "hint",
                     message_text(hint), "refusal", message_text(process->reader.refusal));
}

static void answer(void *data) {
    struct attaching *attaching = data;
    json_t *found = json_array();

    for (struct candidate *each = attaching->candidates; each < END(attaching); each++)
        if (each->process)
            json_array_append_new(found, describe_found(each));
    command_answer(attaching->connection,
                   json_pack("{so so}", "recording", attaching->recording, "processes", found),
                   NULL);
    free_attaching(attaching);
}

static void introduce(struct attaching *attaching) {
    sideband_drain();
    for (struct candidate *each = attaching->candidates; each < END(attaching); each++) {
        struct process *process = tracker_get(each->target.pid, clock_now());

        if (!process)
            continue;
        if (!process->identified)
            process->target = each->target;
        /* Its dump may be new, so we walk its stacks until the collector has the rules in it. */
        if (process->runtime && process->runtime->derive_unwind) {
            publish_withdraw(process);
            process->published.wanted = false;
        }
        each->process = process_ref(process);
        backlog_introduce(process);
    }
    backlog_sync(attaching->connection->uid, answer, attaching);
}

static void start_roster(const struct connection *connection, pid_t pid) {
    sideband_drain();

    struct process *root = tracker_get(pid, clock_now());
    if (root)
        roster_start(connection->tied, connection->uid, root);
}

static bool start(struct attaching *attaching) {
    struct connection *connection = attaching->connection;
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    uint64_t end = attaching->seconds ? clock_now() + attaching->seconds * NS_PER_S : CLOCK_NEVER;
    const struct recording *recording;

    for (struct candidate *each = attaching->candidates; each < END(attaching); each++) {
        if (!admit(connection, each))
            return false;
        g_array_append_val(pids, each->target.pid);
    }
    if (!connection->source || (attaching->tied && connection->tied) ||
        recording_start(connection->uid, pids, attaching->frequency, end, &recording) < 0) {
        command_fail(connection, "too many recordings: end one with `jitprof-ctl detach PID`");
        return false;
    }
    if (attaching->tied)
        connection->tied = recording->id;
    if (attaching->tied && !attaching->inspect)
        start_roster(connection, g_array_index(pids, pid_t, 0));
    attaching->recording = status_of_recording(recording);
    connection->server->tick_by(clock_now());
    return true;
}

static void on_identified(void *data) {
    struct attaching *attaching = data;

    if (!start(attaching))
        free_attaching(attaching);
    else if (attaching->inspect)
        introduce(attaching);
    else
        answer(attaching);
}

void command_attach(struct connection *connection, json_t *request) {
    json_t *pids = json_object_get(request, "pids");
    struct attaching asked = {connection, .n_candidates = json_array_size(pids)};

    if (json_unpack(request, "{sI sI s?b s?b}", "frequency", &asked.frequency, "seconds",
                    &asked.seconds, "tied", &asked.tied, "inspect", &asked.inspect) < 0 ||
        asked.seconds < !asked.tied || asked.seconds > SECONDS_MAX) {
        command_fail(connection, "a recording takes a frequency, and a length of up to a year");
    } else if (asked.frequency < 1 || asked.frequency > MESSAGE_FREQUENCY_MAX) {
        command_fail(connection, "the frequency must be from 1 to %d", MESSAGE_FREQUENCY_MAX);
    } else if (asked.n_candidates < 1 || asked.n_candidates > PIDS_MAX) {
        command_fail(connection, "a recording takes 1 to %d processes", PIDS_MAX);
    } else {
        struct attaching *attaching =
            g_malloc0(sizeof(asked) + asked.n_candidates * sizeof(struct candidate));

        *attaching = asked;
        for (size_t i = 0; i < asked.n_candidates; i++)
            attaching->candidates[i].asked =
                (pid_t)CLAMP(json_integer_value(json_array_get(pids, i)), 0, INT32_MAX);
        job_submit(identify, on_identified, attaching);
    }
}

static pid_t pid_in(const json_t *request) {
    return (pid_t)CLAMP(json_integer_value(json_object_get(request, "pid")), 0, INT32_MAX);
}

static void answer_not_attached(void *connection) {
    command_answer(connection, json_pack("{sb}", "attached", false), NULL);
}

void command_attached(struct connection *connection, json_t *request) {
    if (recording_is_attached(connection->uid, pid_in(request)))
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
    pid_t pid = pid_in(request);

    /* A recording that has ended by itself is as the caller wants it. */
    if (id)
        recording_end(connection->uid, (uint64_t)id);
    sideband_drain();
    if (id || recording_detach(connection->uid, pid))
        command_answer(connection, json_object(), NULL);
    else
        command_fail(connection, "you have no recording of process %d: see `jitprof-ctl status`",
                     pid);
}
