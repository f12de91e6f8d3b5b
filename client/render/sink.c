#include "client/render/sink.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "client/command/draft.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"

#define DEFAULT_WIDTH 100
#define DEFAULT_PAGER "less"
#define SHELL_CANNOT_RUN 126 /* and 127, for a command that is not found */

int sink_check_stdout(void) {
    if (fcntl(STDOUT_FILENO, F_GETFD) < 0)
        return log_fail(-EBADF, "standard output is closed; name a file with -o");
    return 0;
}

static int open_file(struct sink *sink, const char *path) {
    struct stat about;
    auto_close int fd = -1;

    /* Links stay links. Devices, pipes and files with no name hold nothing to lose. */
    if (stat(path, &about) < 0)
        sink->final = g_strdup(path);
    else if (S_ISREG(about.st_mode))
        sink->final = realpath(path, NULL);

    if (!sink->final) {
        fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    } else {
        fd = draft_open(sink->final, &sink->temporary);
    }
    if (fd < 0 || !(sink->stream = fdopen(fd, "w")))
        return log_fail(-errno, "cannot write %s: %s", path, g_strerror(errno));
    fd_take(&fd);
    return 0;
}

static const char *choose_pager(void) {
    const char *pager = getenv("PAGER");
    g_autofree char *installed = g_find_program_in_path(DEFAULT_PAGER);

    if (pager)
        return *pager ? pager : NULL;
    return installed ? DEFAULT_PAGER : NULL;
}

bool sink_allows_colour(void) {
    const char *no_colour = getenv("NO_COLOR");

    return !no_colour || !*no_colour;
}

static int open_terminal(struct sink *sink) {
    struct winsize size;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
        sink->width = size.ws_col;
    if (g_strcmp0(getenv("TERM"), "dumb") == 0)
        return 0;
    sink->colour = sink_allows_colour();
    sink->pager = choose_pager();
    if (!sink->pager)
        return 0;

    /* Quit if it all fits on the screen, show colour, and leave the text there. */
    setenv("LESS", "FRX", false);
    sink->stream = popen(sink->pager, "we"); // NOLINT(cert-env33-c): PAGER is a shell command
    if (!sink->stream)
        return log_fail(-errno, "cannot start the pager: %s", g_strerror(errno));
    /* The pager may quit early, and Ctrl-C is meant for it. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    return 0;
}

/* Whatever is not a file may be showing the output on the terminal. */
static void start_progress(struct sink *sink) {
    struct stat about;

    if (fstat(fileno(sink->stream), &about) == 0 && S_ISREG(about.st_mode))
        progress_begin(&sink->progress, "Writing to %s", sink->name);
    else
        progress_mute(true);
}

static void sink_clear(struct sink *sink) {
    progress_end(&sink->progress);
    progress_mute(false);
    draft_release();
    g_clear_pointer(&sink->temporary, g_free);
    g_clear_pointer(&sink->final, g_free);
}

int sink_open(struct sink *sink, const char *path, bool for_people) {
    int result = 0;

    sink->stream = stdout;
    sink->width = DEFAULT_WIDTH;
    sink->name = path ? path : "standard output";
    /* A file that outgrows its limit is a failed write like any other. */
    signal(SIGXFSZ, SIG_IGN);
    if (path)
        result = open_file(sink, path);
    else if (for_people && isatty(STDOUT_FILENO))
        result = open_terminal(sink);

    if (result < 0) {
        sink_clear(sink);
        return result;
    }
    __fsetlocking(sink->stream, FSETLOCKING_BYCALLER);
    start_progress(sink);
    return 0;
}

static int close_pager(struct sink *sink) {
    int status = pclose(sink->stream);

    sink_clear(sink);
    if (WIFEXITED(status) && WEXITSTATUS(status) >= SHELL_CANNOT_RUN)
        return log_fail(-ENOENT, "cannot run the pager \"%s\"; change PAGER, or set it empty",
                        sink->pager);
    return 0;
}

static int finish_stream(struct sink *sink) {
    int result = 0;

    /* An earlier write that failed left its cause in errno. */
    if (fflush(sink->stream) != 0 || ferror(sink->stream) ||
        (sink->temporary && fsync(fileno(sink->stream)) < 0))
        result = errno ? -errno : -EIO;
    if (fclose(sink->stream) != 0 && result == 0)
        result = -errno;
    return result;
}

int sink_close(struct sink *sink) {
    if (sink->pager)
        return close_pager(sink);

    int result = finish_stream(sink);
    if (sink->temporary && result == 0 && rename(sink->temporary, sink->final) < 0)
        result = -errno;
    if (sink->temporary && result < 0)
        unlink(sink->temporary);
    sink_clear(sink);
    return result < 0 ? log_fail(result, "cannot write %s: %s", sink->name, g_strerror(-result))
                      : 0;
}
