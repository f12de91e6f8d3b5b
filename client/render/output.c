#include "client/render/output.h"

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

#include "lib/base/fd.h"
#include "lib/base/log.h"

#define DEFAULT_WIDTH 100
#define DEFAULT_PAGER "less"
#define SHELL_CANNOT_RUN 126 /* and 127, for a command that is not found */

int output_check_stdout(void) {
    if (fcntl(STDOUT_FILENO, F_GETFD) < 0)
        return log_fail(-EBADF, "standard output is closed; name a file with -o");
    return 0;
}

static int open_file(struct output *output, const char *path) {
    struct stat about;
    auto_close int fd = -1;

    /* Links stay links. Devices, pipes and files with no name hold nothing to lose. */
    if (stat(path, &about) < 0)
        output->final = g_strdup(path);
    else if (S_ISREG(about.st_mode))
        output->final = realpath(path, NULL);

    if (!output->final) {
        fd = open(path, O_WRONLY | O_CLOEXEC | O_NOCTTY);
    } else {
        output->temporary = g_strconcat(output->final, ".XXXXXX", NULL);
        fd = g_mkstemp_full(output->temporary, O_WRONLY | O_CLOEXEC, S_IRUSR | S_IWUSR);
    }
    if (fd < 0 || !(output->stream = fdopen(fd, "w")))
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

static int open_terminal(struct output *output) {
    const char *no_colour = getenv("NO_COLOR");
    struct winsize size;

    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0)
        output->width = size.ws_col;
    if (g_strcmp0(getenv("TERM"), "dumb") == 0)
        return 0;
    output->colour = !no_colour || !*no_colour;
    output->pager = choose_pager();
    if (!output->pager)
        return 0;

    /* Quit if it all fits on the screen, show colour, and leave the text there. */
    setenv("LESS", "FRX", false);
    output->stream = popen(output->pager, "we"); // NOLINT(cert-env33-c): PAGER is a shell command
    if (!output->stream)
        return log_fail(-errno, "cannot start the pager: %s", g_strerror(errno));
    /* The pager may quit early, and Ctrl-C is meant for it. */
    signal(SIGPIPE, SIG_IGN);
    signal(SIGINT, SIG_IGN);
    return 0;
}

static void output_clear(struct output *output) {
    g_clear_pointer(&output->temporary, g_free);
    g_clear_pointer(&output->final, g_free);
}

int output_open(struct output *output, const char *path, bool for_people) {
    int result = 0;

    output->stream = stdout;
    output->width = DEFAULT_WIDTH;
    output->name = path ? path : "standard output";
    /* A file that outgrows its limit is a failed write like any other. */
    signal(SIGXFSZ, SIG_IGN);
    if (path)
        result = open_file(output, path);
    else if (for_people && isatty(STDOUT_FILENO))
        result = open_terminal(output);

    if (result < 0)
        output_clear(output);
    else
        __fsetlocking(output->stream, FSETLOCKING_BYCALLER);
    return result;
}

static int close_pager(struct output *output) {
    int status = pclose(output->stream);

    if (WIFEXITED(status) && WEXITSTATUS(status) >= SHELL_CANNOT_RUN)
        return log_fail(-ENOENT, "cannot run the pager \"%s\"; change PAGER, or set it empty",
                        output->pager);
    return 0;
}

static int finish_stream(struct output *output) {
    int result = 0;

    /* An earlier write that failed left its cause in errno. */
    if (fflush(output->stream) != 0 || ferror(output->stream) ||
        (output->temporary && fsync(fileno(output->stream)) < 0))
        result = errno ? -errno : -EIO;
    if (fclose(output->stream) != 0 && result == 0)
        result = -errno;
    return result;
}

int output_close(struct output *output) {
    if (output->pager)
        return close_pager(output);

    int result = finish_stream(output);
    if (output->temporary && result == 0 && rename(output->temporary, output->final) < 0)
        result = -errno;
    if (output->temporary && result < 0)
        unlink(output->temporary);
    output_clear(output);
    return result < 0 ? log_fail(result, "cannot write %s: %s", output->name, g_strerror(-result))
                      : 0;
}
