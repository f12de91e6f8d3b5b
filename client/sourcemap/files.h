/*
 * Files as a profiled process saw them. The process and the paths come from a profile, which may be
 * a stranger's, so only regular files of a bounded size are opened, and nothing waits for a writer.
 * Times are wall times.
 */
#pragma once

#include <sys/stat.h>

#include "lib/profile/model.h"

#define FILES_SIZE_MAX (256 << 20)

/*
 * Opens the process's own root while it lives, and afterwards ours, if it had the same.
 * Returns -ESRCH if its files are out of reach.
 */
int files_open_root(const struct profile_process *process);

/* No later than when the process began to run its program. It must be of this boot. */
uint64_t files_start_of(const struct profile_process *process);

/* Opens a regular file at an absolute path. No link leads out of `root`. */
int files_open(int root, const char *path, struct stat *about);

/* When a file that has been opened was last written, or it or a folder above it was moved there. */
uint64_t files_changed(int root, const char *path, const struct stat *file);

struct contents {
    char *text; /* with a NUL after it (g_free) */
    size_t size;
    uint64_t written; /* as the file claims, which tools may set */
    uint64_t changed; /* by files_changed() */
};

/* Returns 0, -EFBIG past the limit, or another -errno. */
int files_read(int root, const char *path, struct contents *contents);
