/*
 * The ring of segment files: who gets which, when they are written, and what goes to make room.
 * It lives on the engine's loop, and hands slow rewrites to jobs.
 */
#pragma once

#include <glib.h>
#include <sys/types.h>

#include "lib/profile/selection.h"
#include "lib/profile/writer.h"

#define STORE_SIZE_MIN (UINT64_C(1) << 20)

/* With the time that a sample waits for the next tick, this bounds what SIGKILL loses. */
#define STORE_FLUSH_AGE_NS UINT64_C(4000000000)

struct store;

/* An open segment. It stays valid until the next call of anything but what adds to it. */
struct store_segment {
    uint64_t serial; /* never used again; the writer's ids hold for as long as it is the same */
    struct profile_writer *writer;
};

/* Whose segments someone may have. */
struct store_viewer {
    uid_t uid;
    bool all_users;
    bool kernel_names;
};

struct store_stats {
    uint64_t bytes;
    uint64_t unwritten_samples; /* lost since start, to a full or failing disk */
    uint64_t evicted_segments;
    uint64_t salvaged_segments; /* that a crash had left open, and so may lack their last moments */
};

/* Borrows `dir_fd`, which is the only way in: the engine cannot reach the directory by path. */
int store_open(int dir_fd, uint64_t size, struct store **store);

/* Writes everything out. No job of the store may be running: see store_is_busy(). */
void store_close(struct store *store);
bool store_is_busy(const struct store *store);

void store_set_size(struct store *store, uint64_t size);
struct store_stats store_stats(const struct store *store);

/* Who owns the samples of `uid`: root for recycled uids, and a subordinate uid's owner. */
uid_t store_owner_of(struct store *store, uid_t uid);

/*
 * The segment for an owner's always-on or recorded samples, or NULL if none can be made now.
 * A sample that is dropped for that reason is the caller's to count. Only recorded segments are
 * searched for a recording's samples.
 */
struct store_segment *store_segment(struct store *store, uid_t owner, bool recorded);

/* A serial that no segment will have, for a profile that is written outside the store. */
uint64_t store_spare_serial(struct store *store);

/* As profile_writer_sample(). */
void store_add_sample(struct store_segment *segment, const struct profile_sample *sample,
                      const uint32_t *frames, size_t n_frames);

/* As profile_writer_record(), for one with a thread and a time. */
bool store_add_record(struct store_segment *segment, const struct profile_record *record);

/* Whether a segment is still there, and has not shrunk. */
bool store_is_whole(const struct store *store, uint64_t serial);

/* Adds late names to a segment, open or closed. Returns -ENOENT if it is gone or has shrunk. */
int store_rename(struct store *store, uint64_t serial, const struct profile_rename *renames,
                 size_t n_renames);

/* The same for records that have a version and no thread. */
int store_add_records(struct store *store, uint64_t serial, const struct profile_record *records,
                      size_t n_records);

/*
 * Writes the segments whose oldest unwritten sample is STORE_FLUSH_AGE_NS old, closes those that
 * are full or idle, and makes room. Returns when to call it again, or CLOCK_NEVER.
 */
uint64_t store_tick(struct store *store, uint64_t now);

/* Writes every segment now. */
void store_flush(struct store *store);

/* The time of the viewer's oldest sample that is not written yet, or the present. */
uint64_t store_written_until(const struct store *store, const struct store_viewer *viewer);

/* The serials (uint64_t) of the viewer's segments that may hold selected samples, oldest first. */
GArray *store_list(struct store *store, const struct store_viewer *viewer,
                   const struct profile_selection *selection);

/* Opens a listed segment read-only, for the caller to close. -ENOENT if it has gone since. */
int store_open_segment(struct store *store, uint64_t serial, const struct store_viewer *viewer,
                       struct profile_file *file);

struct store_version {
    uint32_t generation; /* rises with each rewrite */
    bool closed;
};

/* Of a segment that is there. */
struct store_version store_version(struct store *store, uint64_t serial);

/* Deletes the viewer's selected samples, and takes over `selection`. `done` is called later. */
void store_reset(struct store *store, const struct store_viewer *viewer,
                 struct profile_selection *selection,
                 void (*done)(void *context, int result, uint64_t n_deleted), void *context);
