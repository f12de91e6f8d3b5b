#include "daemon/server/candidate.h"

#include "daemon/alloc/alloc.h"
#include "daemon/gc/watch.h"
#include "daemon/process/inspect.h"
#include "daemon/process/owner.h"
#include "daemon/process/tracker.h"
#include "daemon/resolver/backlog.h"
#include "daemon/runtime/runtime.h"
#include "daemon/sampler/sideband.h"
#include "daemon/unwind/publish.h"
#include "lib/base/started.h"
#include "lib/control/message.h"

void candidate_clear(struct candidate *candidate) {
    g_free(candidate->cgroup);
    process_unref(candidate->process);
}

void candidate_identify(struct candidate *candidate) {
    struct target target = {candidate->asked, candidate->asked};
    g_autoptr(GArray) tids = g_array_new(FALSE, FALSE, sizeof(pid_t));

    if (candidate->asked <= 0 || !inspect_identity(&target, candidate->comm))
        return;
    /* That may have been another thread than the first, or a first that has ended. */
    if (inspect_threads(&target, tids, 2) > 1) {
        target = (struct target){target.pid, g_array_index(tids, pid_t, 1)};
        if (!inspect_identity(&target, candidate->comm))
            return;
    }
    candidate->target = target;
    candidate->cgroup = inspect_cgroup(&target);
}

void candidate_confirm(struct candidate *candidate) {
    struct target now = {candidate->target.pid, candidate->target.pid};
    char comm[COLLECTOR_COMM_SIZE];

    if (inspect_identity(&now, comm) && now.start_ns &&
        !started_together(now.start_ns, candidate->target.start_ns))
        candidate->target.pid = 0;
}

static bool is_below(const char *cgroup, const char *scope) {
    size_t length = strlen(scope);

    return cgroup && g_str_has_prefix(cgroup, scope) &&
           (length == 1 || cgroup[length] == '/' || !cgroup[length]);
}

bool candidate_admit(struct candidate *candidate, struct connection *connection, bool anyones) {
    const char *scope = connection->server->grant->scope;

    /* Its user can make the job that identified it finish long afterwards. */
    owner_recheck(&candidate->target);
    if (!candidate->target.pid) {
        command_fail(connection, "no such process: %d; check the pid with ps", candidate->asked);
    } else if (!anyones && connection->uid != 0 &&
               connection->uid !=
                   store_owner_of(connection->server->store, candidate->target.owner)) {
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

bool candidate_introduce(struct candidate *candidate, bool preloads) {
    sideband_drain();

    struct process *process = tracker_get(candidate->target.pid, clock_now());
    if (!process)
        return false;
    if (!process->identified)
        process->target = candidate->target;
    owner_review(process, clock_now());
    /* Its dump may be new, so we walk its stacks until the collector has the rules in it. */
    if (process->runtime && process->runtime->derive_unwind) {
        publish_withdraw(process);
        process->published.wanted = false;
    }
    candidate->process = process_ref(process);
    backlog_introduce(process, preloads);
    return true;
}

json_t *candidate_describe(const struct candidate *candidate) {
    const struct process *process = candidate->process;
    const char *runtime = process->runtime ? process->runtime->name : NULL;
    const char *version = runtime ? process->runtime_label + strlen(runtime) : "";
    g_autofree char *hint = process_hint(process);
    json_t *names = json_array();

    for (int kind = 0; kind < FEED_KIND_COUNT; kind++)
        if (process_name_sources(process) & 1U << kind)
            json_array_append_new(names, json_string(feed_kind_names[kind]));
    return json_pack("{si so so so so so so so so}", "pid", candidate->target.pid, "comm",
                     message_text(candidate->comm), "runtime", message_text(runtime), "version",
                     message_text(*version ? version + 1 : NULL), "names", names, "hint",
                     message_text(hint), "refusal", message_text(process->reader.refusal),
                     "allocations", message_text(alloc_source(candidate->target.pid)), "no_gc",
                     message_text(gc_watch_problem(process)));
}
