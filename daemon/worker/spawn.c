/* The daemon's side of a worker's life: a slot, the process, its requests, its end. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/monitor/request.h"
#include "daemon/worker/result.h"
#include "daemon/worker/spawner.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"

/* One user's slow or stalled files leave slots for the others. */
#define WORKERS_MAX 4
#define WORKERS_PER_USER 2
#define DEBUG_ROOT "/usr/lib/debug"

enum place {
    BY_BUILD_ID,
    BESIDE,
    IN_DOT_DEBUG,
    UNDER_DEBUG_ROOT,
    PLACES
};

struct load {
    int fd;
    const char *path;
    binary_open_fn *open_debug;
    void *context;
    enum place next_place;
    int64_t deadline;
};

/*
 * A slot holds the time at which its worker's alarm goes off. From then on it is free, even if the
 * worker or the thread that serves it is stuck in a file system.
 */
static struct {
    GMutex mutex;
    GCond freed;
    int64_t deadlines[WORKERS_MAX];
    uid_t users[WORKERS_MAX];
} slots;

static int64_t *take_slot(uid_t user, int64_t *deadline) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&slots.mutex);

    for (;;) {
        int64_t now = g_get_monotonic_time(), soonest = INT64_MAX;
        size_t vacant = WORKERS_MAX, own = 0;

        for (size_t i = 0; i < WORKERS_MAX; i++) {
            if (slots.deadlines[i] <= now) {
                vacant = i;
            } else {
                own += slots.users[i] == user;
                soonest = MIN(soonest, slots.deadlines[i]);
            }
        }
        if (vacant < WORKERS_MAX && own < WORKERS_PER_USER) {
            slots.users[vacant] = user;
            *deadline = slots.deadlines[vacant] = now + WORKER_SECONDS_MAX * G_TIME_SPAN_SECOND;
            return &slots.deadlines[vacant];
        }
        g_cond_wait_until(&slots.freed, &slots.mutex, soonest);
    }
}

static void release_slot(int64_t *slot, int64_t deadline) {
    g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&slots.mutex);

    if (*slot == deadline)
        *slot = 0;
    g_cond_broadcast(&slots.freed);
}

static char *path_by_build_id(const struct build_id *id) {
    if (id->size < 2 || id->size > sizeof(id->bytes))
        return NULL;

    GString *path = g_string_new(DEBUG_ROOT "/.build-id/");
    for (size_t i = 0; i < id->size; i++)
        g_string_append_printf(path, i ? "%02x" : "%02x/", id->bytes[i]);
    return g_string_free(g_string_append(path, ".debug"), FALSE);
}

static char *debug_path(const char *path, const struct debug_request *request, enum place place) {
    if (place == BY_BUILD_ID)
        return path_by_build_id(&request->build_id);
    if (!g_path_is_absolute(path) || !*request->link || strchr(request->link, '/'))
        return NULL;

    g_autofree char *folder = g_path_get_dirname(path);
    return g_build_filename(place == UNDER_DEBUG_ROOT ? DEBUG_ROOT : "", folder,
                            place == IN_DOT_DEBUG ? ".debug" : "", request->link, NULL);
}

static int open_next_debug_file(struct load *load, const struct debug_request *request) {
    int fd = -ENOENT;

    if (request->wants_sym_file && load->open_debug && g_path_is_absolute(load->path)) {
        g_autofree char *path = g_strconcat(load->path, REQUEST_SYM_SUFFIX, NULL);

        return load->open_debug(load->context, path);
    }
    while (fd < 0 && load->open_debug && load->next_place < PLACES) {
        g_autofree char *path = debug_path(load->path, request, load->next_place++);

        if (path)
            fd = load->open_debug(load->context, path);
    }
    return fd;
}

/* Answers the worker until it ends, errs or is late. */
static void serve(struct load *load, int socket) {
    for (;;) {
        int64_t left = (load->deadline - g_get_monotonic_time()) / G_TIME_SPAN_MILLISECOND;
        int ready = poll(&(struct pollfd){socket, POLLIN}, 1, (int)MAX(left, 0));
        struct debug_request request;

        if (ready < 0 && errno == EINTR)
            continue;
        if (ready <= 0 || left <= 0 ||
            recv(socket, &request, sizeof(request), 0) != sizeof(request))
            return;
        request.link[NAME_MAX] = '\0';

        auto_close int fd = open_next_debug_file(load, &request);
        if (fd_send(socket, "", 1, &(struct fd_parcel){{fd, -1}}) < 0)
            return;
    }
}

/* On success the worker has ended or been killed, and is still to be reaped. */
static int run(struct load *load, int result, pid_t *pid) {
    int pair[2];

    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0)
        return -errno;

    auto_close int ours = pair[0];
    auto_close int theirs = pair[1];
    /* So that a worker that asks and never reads cannot block this thread. */
    if (fcntl(ours, F_SETFL, O_NONBLOCK) < 0)
        return -errno;

    ssize_t sent = fd_send(ours, "", 1, &(struct fd_parcel){{result, load->fd}});
    int error = sent < 0 ? (int)sent : spawner_spawn(theirs, pid);
    if (error)
        return error;
    fd_close(&theirs);
    serve(load, ours);
    kill(*pid, SIGKILL); /* one that is exiting already keeps its status */
    return 0;
}

int binary_load(struct binary_order *order, int fd, const char *path, binary_open_fn *open_debug,
                void *context, struct binary **binary) {
    struct load load = {fd, path, open_debug, context};
    auto_close int result = memfd_create("jitprof-binary", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    pid_t pid = 0;
    struct rusage usage;
    int status;

    if (result < 0)
        return -errno;
    int64_t *slot = take_slot(order->user, &load.deadline);
    int error = run(&load, result, &pid);
    release_slot(slot, load.deadline);
    if (error)
        return error;

    if (TEMP_FAILURE_RETRY(wait4(pid, &status, 0, &usage)) < 0)
        return -errno;
    order->cpu_ns = (uint64_t)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) * NS_PER_S +
                    (uint64_t)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) * NS_PER_US;
    if (WIFEXITED(status) && WEXITSTATUS(status) == WORKER_EXIT_NOT_ELF)
        return -ENOEXEC;
    return status == 0 ? result_read(result, binary) : -ECHILD;
}
