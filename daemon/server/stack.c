/* The command that asks where each thread of a process is now. */
#include <errno.h>

#include "daemon/engine/job.h"
#include "daemon/server/candidate.h"
#include "daemon/snapshot/snapshot.h"

struct asking {
    struct connection *connection;
    struct candidate candidate;
};

static void free_asking(struct asking *asking) {
    candidate_clear(&asking->candidate);
    g_free(asking);
}

static void fail(struct asking *asking, int error) {
    pid_t pid = asking->candidate.asked;

    if (error == -ESRCH)
        command_fail(asking->connection, "process %d has exited", pid);
    else if (error == -EDQUOT)
        command_refuse(asking->connection, "you are reading too many stacks at once: try again");
    else
        command_fail(asking->connection, "cannot read the stacks of process %d: %s", pid,
                     strerror(-error));
}

static void answer(void *context, int result, struct profile_file file, size_t n_left_out) {
    struct asking *asking = context;

    if (result < 0)
        fail(asking, result);
    else
        command_answer(asking->connection,
                       json_pack("{so sI}", "process", candidate_describe(&asking->candidate),
                                 "left_out", (json_int_t)n_left_out),
                       &(struct fd_parcel){{file.fd, file.kernel_fd}});
    free_asking(asking);
}

static void identify(void *data) {
    candidate_identify(&((struct asking *)data)->candidate);
}

static void on_identified(void *data) {
    struct asking *asking = data;
    struct connection *connection = asking->connection;
    const struct server *server = connection->server;

    /* It changes nothing, so it is for all who may see the process's samples. */
    if (!candidate_admit(&asking->candidate, connection, connection->viewer.all_users)) {
        free_asking(asking);
        return;
    }

    int r = -ENOMEM;
    if (candidate_introduce(&asking->candidate, false))
        r = snapshot_start(&(struct snapshot_order){server->loop, server->store, connection->viewer,
                                                    asking->candidate.target, answer, asking});
    if (r < 0) {
        fail(asking, r);
        free_asking(asking);
    }
}

void command_stack(struct connection *connection, json_t *request) {
    struct asking asking = {connection, {command_pid(json_object_get(request, "pid"))}};

    job_submit_for(connection->uid, identify, on_identified, g_memdup2(&asking, sizeof(asking)));
}
