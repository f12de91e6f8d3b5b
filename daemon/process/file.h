/*
 * A file that a process has mapped, and the binary in it. The monitor opens it to see which binary
 * that is, since an inode may be written to or used again.
 */
#pragma once

#include "daemon/process/module.h"

enum file_state {
    FILE_UNOPENED,
    FILE_OPENING,
    FILE_BINARY,
    FILE_GENERATED, /* not ELF: a JIT's memfd, say */
    FILE_UNREADABLE,
    FILE_REFUSED, /* for now: its user is out of workers' time */
};

/* Counted. */
struct mapped_file {
    char *path; /* a GRefString */
    uint64_t device;
    uint64_t inode;
    uint64_t mapped; /* it was this file at that time */
    enum file_state state;
    struct module *module;
    uid_t user; /* for whom it was opened, and when */
    uint64_t opened;
    bool alone; /* another process's opening was of no use */
};

/* Takes over the path. */
struct mapped_file *file_new(char *path, uint64_t device, uint64_t inode, uint64_t mapped);
/* For a child. What one process fails to open, because it has gone, another may. */
struct mapped_file *file_inherit(const struct mapped_file *file);

/* Both take NULL. */
struct mapped_file *file_ref(struct mapped_file *file);
void file_unref(struct mapped_file *file);

/* Starts to open one that is FILE_UNOPENED. */
void file_open(struct mapped_file *file, const struct request *request);

/* As one whose binary was evicted or refused has to be. */
bool file_must_reopen(const struct mapped_file *file);
