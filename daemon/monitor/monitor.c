#include "daemon/monitor/monitor.h"

#include <errno.h>
#include <grp.h>
#include <malloc.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/engine/engine.h"
#include "daemon/engine/job.h"
#include "daemon/monitor/collector.h"
#include "daemon/monitor/opener.h"
#include "daemon/monitor/programs.h"
#include "daemon/monitor/session.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"

#define VIEWERS_GROUP "jitprof"

/* The parcel holds the socket for the answer, and perhaps a directory or a program. */
struct errand {
    struct request request;
    struct fd_parcel parcel;
};

static void run_errand(void *data, void *unused) {
    g_autofree struct errand *errand = data;
    auto_close int fd = opener_open(&errand->request, errand->parcel.fds[1]);
    int result = MIN(fd, 0);

    fd_send(errand->parcel.fds[0], &result, sizeof(result), &(struct fd_parcel){{fd, -1}});
    fd_parcel_close(&errand->parcel);
}

/* Until the engine has gone. To stop it, we only stop writing: it needs us while it finishes. */
static void serve(int engine, int signals) {
    /* Never freed: that would wait for a thread that a filesystem has stalled. */
    static GThreadPool *openers;
    struct pollfd watched[] = {{engine, POLLIN}, {signals, POLLIN}};

    openers = g_thread_pool_new(run_errand, NULL, JOB_THREADS_MAX, FALSE, NULL);
    while (TEMP_FAILURE_RETRY(poll(watched, G_N_ELEMENTS(watched), -1)) > 0) {
        if (watched[1].revents) {
            shutdown(engine, SHUT_WR);
            watched[1].fd = -1;
        }
        if (!watched[0].revents)
            continue;

        g_autofree struct errand *errand = g_new0(struct errand, 1);
        if (fd_receive(engine, &errand->request, sizeof(errand->request) - 1, &errand->parcel) <= 0)
            return;
        g_thread_pool_push(openers, g_steal_pointer(&errand), NULL);
    }
}

/* A private daemon shares its caller's terminal, and must outlive the command. */
static int watch_signals(bool is_private) {
    sigset_t stopping;

    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN);
    signal(SIGCHLD, SIG_DFL);
    sigemptyset(&stopping);
    if (is_private) {
        signal(SIGTERM, SIG_IGN);
        signal(SIGINT, SIG_IGN);
        signal(SIGHUP, SIG_IGN);
        signal(SIGQUIT, SIG_IGN);
    } else {
        sigaddset(&stopping, SIGTERM);
        sigaddset(&stopping, SIGINT);
        sigaddset(&stopping, SIGHUP);
    }
    sigprocmask(SIG_BLOCK, &stopping, NULL);
    return signalfd(-1, &stopping, SFD_CLOEXEC);
}

static void raise_descriptor_limit(void) {
    struct rlimit limit;

    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    setrlimit(RLIMIT_NOFILE, &limit);
}

static int become_engine(struct config *config, struct grant *grant, struct account account) {
    prctl(PR_SET_NAME, "jitprofd-engine");
    if (collector_map_rings(grant) < 0 || privilege_drop_engine(account) < 0)
        return EXIT_FAILURE;
    return engine_main(config, grant);
}

static int reap(pid_t engine) {
    int status = 0;

    waitpid(engine, &status, 0);
    if (WIFSIGNALED(status))
        return log_fail(EXIT_FAILURE, "the engine died: %s", strsignal(WTERMSIG(status)));
    return WEXITSTATUS(status);
}

int monitor_main(struct config *config) {
    static struct grant grant;
    const struct group *viewers = getgrnam(VIEWERS_GROUP);
    int pair[2];

    grant.group = viewers ? viewers->gr_gid : (gid_t)-1;
    /* Job threads are mostly idle, and an arena each would only hold on to memory. */
    mallopt(M_ARENA_MAX, 1);
    raise_descriptor_limit();

    struct account account = privilege_engine_account(config->pid);
    auto_close int signals = watch_signals(config->pid);
    if (privilege_check() < 0 || collector_open(config, &grant) < 0 ||
        session_open(config, account, &grant) < 0)
        return EXIT_FAILURE;
    malloc_trim(0);

    pid_t engine = -1;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0 || (engine = fork()) < 0)
        return log_fail(EXIT_FAILURE, "cannot start the engine: %m");
    if (engine == 0) {
        close(pair[0]);
        grant.monitor = pair[1];
        return become_engine(config, &grant, account);
    }

    close(pair[1]);
    close(grant.listener);
    close(grant.store);
    programs_init(g_steal_pointer(&grant.collector));
    collector_close(&grant);
    if (privilege_drop_monitor() == 0)
        serve(pair[0], signals);
    close(pair[0]);

    /* A private daemon's directory is its caller's to remove. */
    if (!config->pid)
        session_remove(config);
    return reap(engine);
}
