#include "client/control/private.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/pidfd.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/command/progress.h"
#include "lib/base/installed.h"
#include "lib/base/log.h"

#define DIR_TEMPLATE "jitprof-run-XXXXXX"
#define READY_LINE "ready\n"
#define GRACE_MS 1000
#define WALK_DESCRIPTORS 8

struct private_daemon {
    pid_t keeper;
    int lifeline; /* the other end of the daemon's standard input */
    char *dir;
};

static int find_daemon(char **path) {
    *path = installed_find("jitprofd", "../daemon/jitprofd");
    return *path ? 0
                 : log_fail(-ENOENT,
                            "cannot find jitprofd; install it beside jitprof-run, and mount /proc");
}

/* Build systems set a TMPDIR that is too deep for the path of a socket. */
static int make_dir(char **dir) {
    g_autofree char *parent = g_canonicalize_filename(g_get_tmp_dir(), NULL);
    bool fits = strlen(parent) + sizeof("/" DIR_TEMPLATE "/socket") <=
                G_SIZEOF_MEMBER(struct sockaddr_un, sun_path);
    g_autofree char *path = g_build_filename(fits ? parent : "/tmp", DIR_TEMPLATE, NULL);

    if (!mkdtemp(path))
        return log_fail(-EIO, "cannot make %s: %s; set TMPDIR to a directory that you can write",
                        path, g_strerror(errno));
    *dir = g_steal_pointer(&path);
    return 0;
}

static int remove_entry(const char *path, const struct stat *about, int type, struct FTW *walk) {
    return remove(path);
}

static void remove_dir(const char *dir) {
    if (nftw(dir, remove_entry, WALK_DESCRIPTORS, FTW_DEPTH | FTW_PHYS | FTW_MOUNT) < 0 &&
        errno != ENOENT)
        log_line("warning: cannot remove %s: %s", dir, g_strerror(errno));
}

static _Noreturn void exec_daemon(char *program, pid_t target, char *dir) {
    char *pid = g_strdup_printf("%d", target);
    char *with_sudo[] = {"sudo", program,       "--pid", pid, "--session-dir",
                         dir,    "--frequency", "0",     NULL};
    char **argv = with_sudo;
    sigset_t none;

    /* Leave the process group that gets the command's signals, unless sudo needs its terminal. */
    if (geteuid() == 0) {
        setsid();
        argv++;
    }
    /* When its command stops, sudo stops our process group again, even after `fg`. */
    signal(SIGTSTP, SIG_IGN);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setenv("SUDO_PROMPT", "[sudo] password for %p, to start jitprofd: ", false);
    execvp(argv[0], argv);
    log_line("cannot run %s: %s", argv[0], g_strerror(errno));
    _exit(EXIT_FAILURE);
}

/* The daemon notices that the caller has gone. A sudo that is asking for a password does not. */
static void outlive(pid_t daemon) {
    auto_close int ended = pidfd_open(daemon, 0);
    struct pollfd events[] = {{ended, POLLIN}, {STDIN_FILENO, POLLHUP}};

    poll(events, G_N_ELEMENTS(events), ended < 0 ? 0 : -1);
    while (ended >= 0 && poll(events, 1, GRACE_MS) == 0)
        kill(daemon, SIGTERM);
    waitpid(daemon, NULL, 0);
}

static _Noreturn void keep(char *program, pid_t target, char *dir, int in, int out) {
    sigset_t all;

    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    dup2(in, STDIN_FILENO);
    dup2(out, STDOUT_FILENO);
    fcntl(STDERR_FILENO, F_SETFD, 0);
    closefrom(STDERR_FILENO + 1);

    pid_t daemon = fork();
    if (daemon == 0)
        exec_daemon(program, target, dir);

    setsid();
    close(STDOUT_FILENO);
    if (daemon > 0)
        outlive(daemon);
    remove_dir(dir);
    _exit(EXIT_SUCCESS);
}

/* Returns the other end of the daemon's standard output, or -errno. */
static int start_keeper(struct private_daemon *daemon, char *program, pid_t target) {
    int in[2], out[2];

    if (pipe2(in, O_CLOEXEC) < 0)
        return -errno;
    auto_close int daemon_in = in[0];
    daemon->lifeline = in[1];

    if (pipe2(out, O_CLOEXEC) < 0)
        return -errno;
    auto_close int announcements = out[0];
    auto_close int daemon_out = out[1];

    daemon->keeper = fork();
    if (daemon->keeper == 0)
        keep(program, target, daemon->dir, daemon_in, daemon_out);
    return daemon->keeper < 0 ? -errno : fd_take(&announcements);
}

/* Other lines may come first, from sudo's authentication modules. */
static bool becomes_ready(int announcements) {
    g_autoptr(GIOChannel) channel = g_io_channel_unix_new(announcements);
    g_autoptr(GString) line = g_string_new(NULL);

    g_io_channel_set_encoding(channel, NULL, NULL);
    while (g_io_channel_read_line_string(channel, line, NULL, NULL) == G_IO_STATUS_NORMAL)
        if (g_str_equal(line->str, READY_LINE))
            return true;
    return false;
}

int private_daemon_start(pid_t target, struct private_daemon **daemon, struct control **control) {
    g_autoptr(PrivateDaemon) started = g_new(struct private_daemon, 1);
    g_autofree char *program = NULL;

    *started = (struct private_daemon){.keeper = -1, .lifeline = -1};
    int result = find_daemon(&program);
    if (result == 0)
        result = make_dir(&started->dir);
    if (result < 0)
        return result;

    auto_close int announcements = start_keeper(started, program, target);
    if (announcements < 0) {
        remove_dir(started->dir);
        return log_fail(announcements, "cannot start %s: %s", program, g_strerror(-announcements));
    }

    /* Anyone else's sudo may be asking for a password. */
    __attribute__((cleanup(progress_end))) struct progress progress = {0};
    if (geteuid() == 0)
        progress_begin(&progress, "Starting jitprofd");
    result = becomes_ready(announcements) ? control_try_open(started->dir, control) : -ESRCH;
    if (result == -ESRCH && geteuid() != 0)
        log_line("could not start jitprofd through sudo, so the command was not run; sampling "
                 "needs root, or a daemon that root has started (`systemctl start jitprofd`)");
    else if (result == -ESRCH)
        log_line("could not start jitprofd, so the command was not run");
    if (result == 0)
        *daemon = g_steal_pointer(&started);
    return result;
}

const char *private_daemon_dir(const struct private_daemon *daemon) {
    return daemon ? daemon->dir : NULL;
}

void private_daemon_free(struct private_daemon *daemon) {
    if (!daemon)
        return;

    PROGRESS(progress, "Waiting for jitprofd to stop");
    fd_close(&daemon->lifeline);
    if (daemon->keeper > 0)
        TEMP_FAILURE_RETRY(waitpid(daemon->keeper, NULL, 0));
    g_free(daemon->dir);
    g_free(daemon);
}
