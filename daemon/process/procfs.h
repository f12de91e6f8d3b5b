/* Parses the files of /proc/PID. The monitor and the engine both use it. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A mapping as the kernel reports it, here or in a perf record. */
struct procfs_mapping {
    uint64_t start;
    uint64_t end;
    uint64_t offset;
    uint64_t inode;
    bool executable;
    const char *path;
    bool writable; /* known only here */
    uint64_t device;
};

/* Both take over `fd`, which may be -errno. The text is new, and NULL on failure. */
char *procfs_read(int fd);
void procfs_each_mapping(int fd, void (*visit)(void *context, const struct procfs_mapping *mapping),
                         void *context);

/* The rest of the line that starts with `key`, as a new string, or NULL. */
char *procfs_field(const char *text, const char *key);

/* Where a descriptor of this process leads, as a new string, or NULL. */
char *procfs_path_of(int fd);

/* Cuts off the mark that the kernel puts after the path of a file that has gone. */
char *procfs_strip_deleted(char *path);
