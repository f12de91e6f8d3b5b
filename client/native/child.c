#include "client/native/child.h"

#include <glib.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"

struct child child_start(void (*prepare)(void *context), void (*serve)(void *context),
                         void *context, uint64_t patience_ns) {
    /* No time at all would mean no limit. */
    struct timeval patience = {(time_t)(patience_ns / NS_PER_S),
                               (suseconds_t)(patience_ns % NS_PER_S / 1000 | 1)};
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return (struct child){0};

    auto_close int ours = ends[0];
    auto_close int theirs = ends[1];
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        if (prepare)
            prepare(context);
        dup2(theirs, CHILD_SOCKET);
        closefrom(CHILD_SOCKET + 1);
        serve(context);
        _exit(0);
    }
    setsockopt(ours, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));
    setsockopt(ours, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof(patience));
    return pid < 0 ? (struct child){0} : (struct child){pid, fd_take(&ours)};
}

void child_stop(struct child *child) {
    if (!child->pid)
        return;
    kill(child->pid, SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(child->pid, NULL, 0));
    close(child->socket);
    child->pid = 0;
}
