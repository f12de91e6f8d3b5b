#include "daemon/alloc/agents.h"

#include "daemon/alloc/alloc.h"
#include "daemon/resolver/backlog.h"
#include "daemon/sampler/recording.h"
#include "daemon/server/connection.h"

struct agent {
    struct connection *connection;
    pid_t pid;
    char told;
};

static GQueue agents;

static void enlist(void *agent) {
    g_queue_push_tail(&agents, agent);
}

static void on_introduced(void *data) {
    struct agent *agent = data;
    g_autoptr(GArray) pids = g_array_new(FALSE, FALSE, sizeof(pid_t));

    g_array_append_val(pids, agent->pid);
    alloc_settle(pids, enlist, agent);
}

void agents_add(struct connection *connection, struct process *process) {
    if (connection->samples_allocations)
        return;
    connection->samples_allocations = true;

    struct agent *agent = g_new(struct agent, 1);
    *agent = (struct agent){connection_ref(connection), process ? process->target.pid : 0};
    if (process)
        process->space.reports_allocations = true;
    if (process && recording_wants(agent->pid, PROFILE_KIND_ALLOC)) {
        backlog_introduce(process, false);
        backlog_sync(connection->uid, on_introduced, agent);
    } else {
        enlist(agent);
        agents_review();
    }
}

void agents_review(void) {
    for (GList *link = agents.head, *next; link; link = next) {
        struct agent *agent = link->data;
        char word = alloc_is_wanted(agent->pid) ? JITPROF_WIRE_START : JITPROF_WIRE_STOP;

        next = link->next;
        if (!agent->connection->source) {
            connection_unref(agent->connection);
            g_free(agent);
            g_queue_delete_link(&agents, link);
        } else if (word != agent->told &&
                   fd_send(connection_fd(agent->connection), &word, sizeof(word), NULL) > 0) {
            agent->told = word;
        }
    }
}
