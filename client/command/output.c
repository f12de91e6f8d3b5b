#include "client/command/output.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/command/draft.h"
#include "client/command/progress.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

struct output {
    const char *name;
    int stream; /* or -1 for a file at `path` */
    char *path; /* with links resolved, so that they stay links */
    char *old_path;
};

void output_free(struct output *output) {
    if (!output)
        return;
    fd_close(&output->stream);
    g_free(output->path);
    g_free(output->old_path);
    g_free(output);
}

static int cannot_write(const char *name, int error) {
    return log_fail(-error, "cannot write %s: %s; choose another file with -o", name,
                    g_strerror(error));
}

static int open_draft(const struct output *output, char **path) {
    int fd = draft_open(output->path, path);

    return fd < 0 ? cannot_write(output->name, -fd) : fd;
}

/* What rename() would refuse only once the work is done. */
static int check_replaceable(const char *path) {
    g_autofree char *parent = g_path_get_dirname(path);
    struct stat file, folder;
    uid_t self = geteuid();

    if (lstat(path, &file) < 0 || stat(parent, &folder) < 0)
        return 0;
    if (!S_ISREG(file.st_mode) && !S_ISLNK(file.st_mode))
        return cannot_write(path, S_ISDIR(file.st_mode) ? EISDIR : EEXIST);
    if ((folder.st_mode & S_ISVTX) && self && self != file.st_uid && self != folder.st_uid)
        return cannot_write(path, EPERM);
    return 0;
}

static int prepare_file(struct output *output) {
    g_autofree char *draft = NULL;

    if (g_file_test(output->name, G_FILE_TEST_IS_SYMLINK))
        output->path = realpath(output->name, NULL);
    else
        output->path = g_strdup(output->name);
    if (!output->path)
        return cannot_write(output->name, errno);
    output->old_path = g_strconcat(output->path, ".old", NULL);

    auto_close int fd = open_draft(output, &draft);
    if (fd < 0)
        return fd;
    unlink(draft);
    draft_release();

    int result = check_replaceable(output->path);
    return result < 0 ? result : check_replaceable(output->old_path);
}

static int prepare_stream(struct output *output, int fd) {
    output->stream = fd;
    if (fd < 0)
        return cannot_write(output->name, errno);
    if (isatty(fd))
        return log_fail(-EINVAL, "a profile is not text for a terminal; choose a file with -o");
    return 0;
}

static int prepare(struct output *output) {
    const char *name = output->name;
    struct stat target;

    if (g_str_equal(name, "-") || g_str_equal(name, "/dev/stdout"))
        return prepare_stream(output, fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0));
    if (stat(name, &target) < 0)
        return errno == ENOENT && *name ? prepare_file(output) : cannot_write(name, errno);
    if (S_ISREG(target.st_mode))
        return prepare_file(output);
    return prepare_stream(output, open(name, O_WRONLY | O_CLOEXEC | O_NOCTTY));
}

int output_open(const char *name, struct output **output) {
    g_autoptr(Output) opened = g_new(struct output, 1);

    *opened = (struct output){.name = name, .stream = -1};
    int result = prepare(opened);
    if (result == 0)
        *output = g_steal_pointer(&opened);
    return result;
}

static int save_file(const struct output *output, struct input *input,
                     const struct profile_visitor *visitor, uint64_t *n_samples) {
    g_autofree char *draft = NULL;

    auto_close int fd = open_draft(output, &draft);
    if (fd < 0)
        return fd;

    PROGRESS(progress, "Saving %s", output->name);
    int result = input_copy(input, visitor, fd, output->name, n_samples);
    if (result == 0 && fsync(fd) < 0)
        result = cannot_write(output->name, errno);
    draft_release();
    if (result < 0) {
        unlink(draft);
        return result;
    }

    if ((rename(output->path, output->old_path) < 0 && errno != ENOENT) ||
        rename(draft, output->path) < 0)
        return log_fail(-errno, "cannot replace %s: %s; the new profile is in %s", output->name,
                        g_strerror(errno), draft);
    return 0;
}

int output_save(struct output *output, struct input *input, const struct profile_visitor *visitor) {
    uint64_t n_samples = 0;
    int result = output->path
                     ? save_file(output, input, visitor, &n_samples)
                     : input_copy(input, visitor, output->stream, output->name, &n_samples);

    if (result < 0)
        return result;

    g_autofree char *next =
        output->path ? g_strconcat("; read it with `jitprof-report ", output->name, "`", NULL)
                     : g_strdup("");
    log_line("saved %" PRIu64 " sample%s to %s%s", n_samples, text_plural(n_samples), output->name,
             next);
    return 0;
}
