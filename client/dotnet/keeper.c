#include "client/dotnet/keeper.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "client/control/control.h"
#include "client/dotnet/maps.h"
#include "lib/base/field.h"
#include "lib/base/log.h"
#include "lib/base/signals.h"

#define ASK_INTERVAL_MS 100
#define CALLER_FD (STDERR_FILENO + 1)

enum {
    POLL_SIGNALS,
    POLL_CALLER,
    POLL_COUNT,
};

static void free_maps(void *maps) {
    maps_free(maps);
}

static gboolean is_same_process(const void *left, const void *right) {
    return ((const struct maps *)left)->target.pid == ((const struct maps *)right)->target.pid;
}

static int enable_all(GPtrArray *all, const GArray *pids) {
    for (guint i = 0; i < pids->len; i++) {
        pid_t pid = (pid_t)g_array_index(pids, uint32_t, i);
        struct maps *maps = maps_new(pid);

        if (!maps) {
            log_line("pid %d does not run .NET, so --enable-maps does nothing for it", pid);
        } else if (g_ptr_array_find_with_equal_func(all, maps, is_same_process, NULL)) {
            maps_free(maps);
        } else {
            g_ptr_array_add(all, maps);

            int result = maps_enable(maps);
            if (result < 0)
                return result;
        }
    }
    return 0;
}

/* Returns 1 or 0, or -errno. By 0, the daemon has read all that it needs of the dump. */
static int is_attached(struct control *control, pid_t pid) {
    json_auto_t *reply = NULL;
    int result = control_call(control, "attached", json_pack("{si}", "pid", pid), &reply, NULL);

    return result < 0 ? result : field_is_true(reply, "attached");
}

/* Returns as is_attached(). A last listing names what was sampled since the dump tore. */
static int tend(struct maps *maps, struct control *control) {
    int attached = is_attached(control, maps->target.pid);

    if (attached >= 0 && maps_mend(maps, !attached) && !attached)
        return is_attached(control, maps->target.pid);
    return attached;
}

/* Whoever holds a lock is about to start a recording, and counts on the map staying on. */
static int drop_detached(GPtrArray *all, struct control *control) {
    for (guint i = all->len; i-- > 0;) {
        struct maps *maps = all->pdata[i];

        if (!maps_try_lock(maps))
            continue;

        int wanted = maps->on ? tend(maps, control) : 0;
        if (wanted < 0)
            return wanted;
        if (wanted)
            maps_unlock(maps);
        else
            g_ptr_array_remove_index(all, i);
    }
    return 0;
}

static bool say(int fd) {
    return send(fd, "", 1, MSG_NOSIGNAL) == 1;
}

static bool hear(int fd) {
    char byte;

    return TEMP_FAILURE_RETRY(recv(fd, &byte, 1, 0)) == 1;
}

static void watch(GPtrArray *all, struct control *control, int signals) {
    struct pollfd events[POLL_COUNT] = {
        [POLL_SIGNALS] = {signals, POLLIN},
        [POLL_CALLER] = {CALLER_FD, POLLIN},
    };

    for (int timeout = -1; all->len; timeout = ASK_INTERVAL_MS) {
        poll(events, POLL_COUNT, timeout);
        if (events[POLL_SIGNALS].revents || drop_detached(all, control) < 0)
            return;
        if (events[POLL_CALLER].revents && !(hear(CALLER_FD) && say(CALLER_FD)))
            events[POLL_CALLER].fd = -1;
    }
}

/* The signals that ask a process to end come through the result, so that it can undo its work. */
static int catch_signals(void) {
    sigset_t set = signals_block((int[]){SIGHUP, SIGINT, SIGQUIT, SIGTERM, 0});

    signal(SIGPIPE, SIG_IGN);
    return signalfd(-1, &set, SFD_CLOEXEC);
}

static int leave_streams(void) {
    auto_close int null = open("/dev/null", O_RDWR | O_CLOEXEC);

    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
        if (dup2(null, fd) < 0)
            return log_fail(-errno, "cannot open /dev/null: %s", g_strerror(errno));
    return chdir("/");
}

static int keep(const GArray *pids, int caller) {
    setsid();
    dup2(caller, CALLER_FD);
    closefrom(CALLER_FD + 1);

    auto_close int signals = catch_signals();
    g_autoptr(Control) control = NULL;
    g_autoptr(GPtrArray) all = g_ptr_array_new_with_free_func(free_maps);
    if (control_open(&control) < 0 || enable_all(all, pids) < 0 || leave_streams() < 0)
        return EXIT_FAILURE;
    say(CALLER_FD);
    watch(all, control, signals);
    return EXIT_SUCCESS;
}

int keeper_start(const GArray *pids) {
    int ends[2] = {-1, -1};
    pid_t child = socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0 ? -1 : fork();

    if (child == 0)
        _exit(keep(pids, ends[1]));

    auto_close int keeper = ends[0];
    fd_close(&ends[1]);
    if (child < 0)
        return log_fail(-errno, "cannot start a process to turn the maps off: %s",
                        g_strerror(errno));
    return hear(keeper) ? fd_take(&keeper) : -ECANCELED;
}

void keeper_settle(int keeper) {
    if (keeper >= 0 && say(keeper))
        hear(keeper);
}
