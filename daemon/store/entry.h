/*
 * One segment's files: their names, and how they are made, opened and removed.
 *
 * A name says all that the store needs to know of a finished segment, so that start-up reads none.
 * Every path is relative to the store's directory.
 */
#pragma once

#include <glib.h>
#include <sys/stat.h>

#include "daemon/store/store.h"

enum entry_state {
    ENTRY_OPEN,
    ENTRY_NEW, /* a rewritten segment that has not yet taken the place of the old one */
    ENTRY_SAMPLES,
    ENTRY_TOTALS,
    ENTRY_FOREIGN, /* a file whose name this release does not know */
};

struct entry {
    uint64_t serial;
    uint32_t generation; /* rises with each rewrite, and ties a side file to its segment */
    uid_t owner;
    bool recorded;
    enum entry_state state;
    struct profile_span span;
    char *foreign_name; /* owned */

    uint64_t bytes;     /* as last charged */
    bool tail_is_sound; /* renames can be appended without looking first */
    bool stays_whole;   /* it will not be shrunk */
};

struct entry_path {
    char text[sizeof("4294967295/") + NAME_MAX];
};

struct entry_path entry_directory(uid_t owner);
struct entry_path entry_path(const struct entry *entry);

/* Sets the members that a segment's name gives. Returns false if it is no such name. */
bool entry_parse_name(struct entry *entry, const char *name);

/* The same for a side file's name, which gives the serial and the generation. */
bool entry_parse_side_name(struct entry *entry, const char *name);

/* Makes both files, empty, or neither. Root's segments have no side file. */
int entry_create(int dir_fd, const struct entry *entry, struct profile_file *file);

/* Read-only. A side file that is missing is not an error. */
int entry_open(int dir_fd, const struct entry *entry, bool with_side, struct profile_file *file);
void entry_close(struct profile_file *file);

/* Returns a descriptor at the end of the segment's sound part, or -errno. */
int entry_open_end(int dir_fd, struct entry *entry);

/* Renames the segment for a new state and span. On failure the entry stays as it was. */
int entry_finish(int dir_fd, struct entry *entry, enum entry_state state, struct profile_span span);

/* Finishes a segment whose writer stopped short, with what it has. -ENODATA if that is nothing. */
int entry_salvage(int dir_fd, struct entry *entry);

/* Frees the space even if a reader holds the files. */
void entry_remove(int dir_fd, const struct entry *entry);

/* The bytes that are allocated to a file or a directory, or to an entry's files. */
uint64_t entry_measure_path(int dir_fd, const char *path);
uint64_t entry_measure(int dir_fd, const struct entry *entry);

/* Whether the viewer may have it, and it may hold selected samples. */
bool entry_is_selected(const struct entry *entry, const struct store_viewer *viewer,
                       const struct profile_selection *selection);
