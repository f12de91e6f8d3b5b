/* A store of the least size in a temporary directory, with a loop for its jobs. */
#pragma once

#include "daemon/store/store.h"
#include "lib/base/clock.h"
#include "tests/unit/unit.h"

#define ALICE 1000
#define BOB 1001

extern struct store *store;
extern char *store_path;
extern const struct store_viewer admin;

void fixture_set_up(void);
void fixture_tear_down(void);

/* Closes the store, if it is open, and opens it again. */
void reopen(uint64_t size);

/* Ticks as if this much time had passed, and waits until no job is left or due. */
void settle(uint64_t later);

/* Waits for the jobs, without a tick. */
void wait_for_jobs(void);

/* Samples of one function, under a kernel frame. */
struct put {
    uid_t owner;
    bool recorded; /* in recording 1 */
    uint32_t pid;
    const char *name;
    unsigned n;     /* 0 is 1 */
    unsigned noise; /* letters in the script's name, which do not compress */
};

/* Returns a rename of that function to "late" for all time, and sets *serial unless it is NULL. */
struct profile_rename put(struct put what, uint64_t *serial);

/* Adds and writes about this many bytes, and checks the store's size at each step. */
void fill(struct put what, uint64_t bytes);

/* The viewer's samples that have a frame of this name. */
uint64_t count(const struct store_viewer *viewer, const char *name);

/* Checks that the store counts what is allocated, and that this is within `size`. */
void assert_within(uint64_t size);

/* The paths that match a pattern, relative to the store's directory. */
char **files(const char *pattern);
unsigned n_files(const char *pattern);
