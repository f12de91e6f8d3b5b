#include "client/command/watch.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/pidfd.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include "client/command/progress.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/signals.h"

#define TICK_MS 100

enum {
    POLL_SIGNALS,
    POLL_DAEMON,
    POLL_TARGET,
    POLL_COUNT,
};

static int open_stop_signals(void) {
    sigset_t set = signals_block((int[]){SIGINT, SIGTERM, 0});

    return signalfd(-1, &set, SFD_CLOEXEC);
}

/* All targets have to exit, so it is enough to watch one at a time. -ESRCH once none is left. */
static int open_next_target(const GArray *pids, size_t *next) {
    while (*next < pids->len) {
        int fd = pidfd_open((pid_t)g_array_index(pids, uint32_t, (*next)++), 0);

        if (fd >= 0 || errno != ESRCH)
            return fd >= 0 ? fd : -errno;
    }
    return -ESRCH;
}

static int wait_for_end(struct control *control, const GArray *pids, uint64_t span) {
    PROGRESS(progress, "Recording for %g s", (double)span / NS_PER_S);
    auto_close int signals = open_stop_signals();
    size_t next = 0;
    auto_close int target = signals < 0 ? -errno : open_next_target(pids, &next);
    uint64_t start = clock_now();

    while (target >= 0) {
        uint64_t elapsed = clock_now() - start;
        struct pollfd events[POLL_COUNT] = {
            [POLL_SIGNALS] = {signals, POLLIN},
            [POLL_DAEMON] = {control_fd(control), POLLIN},
            [POLL_TARGET] = {target, POLLIN},
        };

        if (elapsed >= span)
            return WATCH_TIME_IS_UP;
        progress_set(&progress, (double)elapsed / (double)span);
        poll(events, POLL_COUNT, (int)MIN((span - elapsed) / NS_PER_MS + 1, TICK_MS));
        if (events[POLL_SIGNALS].revents)
            return WATCH_INTERRUPTED;
        if (events[POLL_DAEMON].revents)
            return -ECONNRESET;
        if (events[POLL_TARGET].revents) {
            fd_close(&target);
            target = open_next_target(pids, &next);
        }
    }
    return target == -ESRCH ? WATCH_TARGETS_EXITED : target;
}

int watch_recording(struct control *control, const GArray *pids, uint64_t span) {
    int result = wait_for_end(control, pids, span);

    if (result == -ECONNRESET)
        return log_fail(result, "jitprofd stopped during the recording; see its log "
                                "(journalctl -u jitprofd)");
    if (result < 0)
        return log_fail(result, "cannot wait for the recording: %s", g_strerror(-result));
    return result;
}
