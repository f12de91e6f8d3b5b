#include "client/command/child.h"

#include <errno.h>
#include <glib.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/control/session.h"

#define EXIT_NOT_EXECUTABLE 126
#define EXIT_NOT_FOUND 127
#define EXIT_SIGNALLED 128

/* The gate brings a session directory, or "", and takes back an errno. Exec closes it. */
static _Noreturn void exec_when_released(int gate, char **argv, char **environment) {
    char session_dir[PATH_MAX];

    if (TEMP_FAILURE_RETRY(read(gate, session_dir, sizeof(session_dir))) <= 0)
        _exit(EXIT_FAILURE);
    environ = environment;
    if (*session_dir)
        setenv(SESSION_DIR_VARIABLE, session_dir, true);
    execvp(argv[0], argv);

    int error = errno;
    fd_send(gate, &error, sizeof(error), NULL);
    _exit(error == ENOENT ? EXIT_NOT_FOUND : EXIT_NOT_EXECUTABLE);
}

int child_hold(char **argv, char **environment, struct child *child) {
    int ends[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return log_fail(-errno, "cannot start %s: %s", argv[0], g_strerror(errno));

    auto_close int ours = ends[0];
    auto_close int theirs = ends[1];
    pid_t pid = fork();
    if (pid < 0)
        return log_fail(-errno, "cannot start %s: %s", argv[0], g_strerror(errno));
    if (pid == 0) {
        close(ours);
        exec_when_released(theirs, argv, environment);
    }

    /* If we inherited it ignored, the kernel would discard the exit status. */
    signal(SIGCHLD, SIG_DFL);
    *child = (struct child){.pid = pid, .gate = fd_take(&ours)};
    return 0;
}

/* Job control acts on the whole process group, and has to stop us too. */
static sigset_t relayed_signals(void) {
    sigset_t set;

    sigfillset(&set);
    sigdelset(&set, SIGTSTP);
    sigdelset(&set, SIGTTIN);
    sigdelset(&set, SIGTTOU);
    sigdelset(&set, SIGCONT);
    return set;
}

int child_release(struct child *child, const char *session_dir) {
    const char *message = session_dir ? session_dir : "";
    sigset_t relayed = relayed_signals();
    int error = 0;

    sigprocmask(SIG_BLOCK, &relayed, NULL);
    if (fd_send(child->gate, message, strlen(message) + 1, NULL) < 0 ||
        TEMP_FAILURE_RETRY(read(child->gate, &error, sizeof(error))) < 0)
        return -ESRCH;
    return -error;
}

static bool should_relay(const struct child *child, const siginfo_t *info) {
    if (info->si_signo == SIGCHLD)
        return false;
    if (info->si_code != SI_KERNEL)
        return info->si_pid != child->pid && info->si_pid != getpid();

    /* A timer that was set before we were run is ours alone; a hangup is the session leader's. */
    if (info->si_signo == SIGALRM || (info->si_signo == SIGHUP && getsid(0) == getpid()))
        return true;
    /* The terminal has sent the rest to our whole process group. */
    return getpgid(child->pid) != getpgrp();
}

int child_wait(struct child *child) {
    sigset_t relayed = relayed_signals();
    int status = 0;

    sigprocmask(SIG_BLOCK, &relayed, NULL);
    fd_close(&child->gate);
    while (waitpid(child->pid, &status, WNOHANG) == 0) {
        siginfo_t info;

        if (sigwaitinfo(&relayed, &info) > 0 && should_relay(child, &info))
            kill(child->pid, info.si_signo);
    }
    return status;
}

int child_pass_status(int status) {
    if (!WIFSIGNALED(status))
        return WEXITSTATUS(status);

    int number = WTERMSIG(status);
    sigset_t only;

    /* A core dump of ours could replace the command's. */
    prctl(PR_SET_DUMPABLE, 0);
    signal(number, SIG_DFL);
    sigemptyset(&only);
    sigaddset(&only, number);
    sigprocmask(SIG_UNBLOCK, &only, NULL);
    raise(number);

    /* The first process of a pid namespace survives its own signals. */
    return EXIT_SIGNALLED + number;
}
