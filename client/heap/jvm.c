#include "client/heap/jvm.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/pidfd.h>
#include <unistd.h>

#include "client/heap/histogram.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"

#define LISTEN_SECONDS 20
#define ANSWER_SECONDS 900
#define POLL_US 5000

/* The protocol's version, the operation and its three arguments. */
static const char request[] = "1\0inspectheap\0-live\0\0";

struct rendezvous {
    const struct target *target;
    int tmp, cwd; /* the JVM's; the second may be -errno */
    char *socket_name, *trigger_name;
};

static int refuse(const struct target *target, int error, const char *why) {
    return log_fail(error, "cannot take a census of process %d: %s", target->pid, why);
}

static int try_connect(const struct rendezvous *at) {
    auto_close int path = openat(at->tmp, at->socket_name, O_PATH | O_NOFOLLOW | O_CLOEXEC);

    return path < 0 ? -errno : target_connect(path, at->target->pid);
}

/* Why SIGQUIT is not safe now, or NULL. */
static const char *signal_obstacle(const struct target *target) {
    g_autofree char *status = target_read(target, "status", NULL);
    const char *caught = status ? strstr(status, "\nSigCgt:\t") : NULL;

    if (!caught)
        return "it has exited";
    if (strstr(status, "\nState:\tT") || strstr(status, "\nState:\tt"))
        return "it is stopped; let it continue first";
    if (!(g_ascii_strtoull(strchr(caught, '\t'), NULL, 16) >> (SIGQUIT - 1) & 1))
        return "it does not catch SIGQUIT, which would kill it; if it is starting, try again";
    return NULL;
}

/* The JVM ignores a file that another user made, and looks in its working directory first. */
static bool would_be_heeded(const struct rendezvous *at, int trigger) {
    struct stat file;

    if (fstatat(at->cwd, at->trigger_name, &file, 0) < 0 && fstat(trigger, &file) < 0)
        return false;
    return file.st_uid == at->target->uid;
}

/* Returns the socket, or -EAGAIN once the signal is sent, or has failed. */
static int knock(const struct rendezvous *at, int trigger) {
    const char *obstacle = signal_obstacle(at->target);
    int fd = try_connect(at);

    if (fd >= 0)
        return fd;
    /* With a file of that name in place, a JVM that has listened before prints its threads. */
    if (fd != -ENOENT && fd != -ECONNREFUSED)
        obstacle = "what is at its socket's place in /tmp does not let us in, or is not its own";
    if (!obstacle && !would_be_heeded(at, trigger))
        obstacle = "another user's .attach_pid file is in its /tmp or working directory";
    if (obstacle)
        return refuse(at->target, -EPERM, obstacle);

    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", at->target->proc);
    auto_close int process = open(path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (process < 0 || pidfd_send_signal(process, SIGQUIT, NULL, 0) < 0)
        return refuse(at->target, -ESRCH, g_strerror(errno));
    return -EAGAIN;
}

/* Whoever locks the file sends the one signal, since a second would print the threads. */
static int have_it_listen(const struct rendezvous *at) {
    uint64_t deadline = clock_now() + LISTEN_SECONDS * NS_PER_S;
    auto_close int trigger =
        openat(at->tmp, at->trigger_name,
               O_RDONLY | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);

    if (trigger < 0)
        return log_fail(-errno,
                        "cannot take a census of process %d: cannot make %s in its /tmp: %s",
                        at->target->pid, at->trigger_name, g_strerror(errno));

    bool ours = flock(trigger, LOCK_EX | LOCK_NB) == 0;
    int fd = ours ? knock(at, trigger) : -EAGAIN;
    while (fd == -EAGAIN) {
        /* The file stays, for a JVM that handles the signal later. */
        if (clock_now() > deadline || faccessat(at->target->proc, "status", F_OK, 0) < 0)
            return refuse(at->target, -ETIMEDOUT,
                          "it did not open its socket in /tmp within " G_STRINGIFY(
                              LISTEN_SECONDS) " seconds; it may be frozen, or have exited");
        g_usleep(POLL_US);
        fd = try_connect(at);
        fd = fd < 0 ? -EAGAIN : fd;
    }
    if (ours)
        unlinkat(at->tmp, at->trigger_name, 0);
    return fd;
}

/* In a user namespace the JVM knows no root of ours, and its /tmp is no place to be root in. */
static int connect_as_owner(const struct rendezvous *at) {
    bool is_root = geteuid() == 0;
    gid_t group = getegid();
    int fd;

    if (is_root && (setegid(at->target->gid) < 0 || seteuid(at->target->uid) < 0))
        fd = refuse(at->target, -EPERM, "cannot act as its user");
    else if ((fd = try_connect(at)) < 0)
        fd = have_it_listen(at);
    if (is_root && (seteuid(0) < 0 || setegid(group) < 0)) {
        fd_close(&fd);
        return refuse(at->target, -EPERM, "cannot become root again");
    }
    return fd;
}

int jvm_connect(const struct target *target) {
    auto_close int tmp = target_open_directory(target, "/tmp");
    auto_close int cwd = target_open_directory(target, ".");
    g_autofree char *socket_name = g_strdup_printf(".java_pid%d", target->inner_pid);
    g_autofree char *trigger_name = g_strdup_printf(".attach_pid%d", target->inner_pid);

    if (tmp < 0)
        return log_fail(tmp, "cannot take a census of process %d: cannot reach its /tmp: %s%s",
                        target->pid, g_strerror(-tmp), tmp == -EACCES ? "; use sudo" : "");
    return connect_as_owner(&(struct rendezvous){target, tmp, cwd, socket_name, trigger_name});
}

static int read_answer(FILE *stream, struct census_tally *tally) {
    char status[16];

    if (!fgets(status, sizeof(status), stream))
        return -ECONNRESET;
    return g_str_equal(status, "0\n") ? histogram_read(stream, tally) : -EPROTO;
}

int jvm_take_census(const struct target *target, int socket, GVariant **census) {
    const struct timeval patience = {ANSWER_SECONDS};
    g_autoptr(CensusTally) tally = census_tally_new();
    uint64_t start = clock_now();
    FILE *stream = fdopen(socket, "r");

    if (!stream) {
        fd_close(&socket);
        return refuse(target, -errno, g_strerror(errno));
    }
    fcntl(socket, F_SETFL, 0);
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof(patience));

    int result = send(socket, request, sizeof(request), MSG_NOSIGNAL) < 0
                     ? -ECONNRESET
                     : read_answer(stream, tally);
    fclose(stream);
    if (result < 0)
        return refuse(target, result,
                      result == -EPROTO ? "its answer is not a whole class histogram"
                                        : "it did not answer; a JVM answers only its own user "
                                          "and group, and root");
    *census = g_variant_ref_sink(census_tally_value(
        tally, &(struct census_method){"HotSpot's class histogram", true, clock_now() - start}));
    return 0;
}
