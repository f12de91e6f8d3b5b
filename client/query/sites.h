/*
 * Turns the frames and threads of a segment into entries. Each is translated once, and only if it
 * is asked for. Where source maps apply, that is once for each process.
 */
#pragma once

#include "client/native/native.h"
#include "client/query/calls.h"
#include "client/query/entry.h"
#include "client/query/shape.h"
#include "client/sourcemap/sourcemaps.h"
#include "lib/profile/reader.h"

/* What the nodes of the tree are. */
enum query_by {
    /* Each frame is a node that stands for this. */
    QUERY_BY_OWNER,
    QUERY_BY_LINE,
    QUERY_BY_MODULE,
    QUERY_BY_TIER,
    /* Each sample is a single node, with the tier of its innermost frame. */
    QUERY_BY_THREAD,
    QUERY_BY_PROCESS,
    QUERY_BY_CGROUP,
    QUERY_BY_CLASS,
    QUERY_BY_SIZE,
    QUERY_BY_LABEL, /* a node for each of its labels */
    /* Owners, below their process, their scopes and any mark of truncation. */
    QUERY_STACKS,
    /* These have no tree. */
    QUERY_COUNTERS,
    QUERY_TIERS,
};

/* Whether its rows or nodes are functions. */
static inline bool query_shows_calls(enum query_by by) {
    return by == QUERY_BY_OWNER || by == QUERY_BY_LINE || by == QUERY_STACKS;
}

/* What the shape makes of a function or a scope. */
enum mark {
    MARK_KNOWN = 1 << 0,
    MARK_FOCUS = 1 << 1,
    MARK_COLLAPSE = 1 << 2,
    MARK_DEEP = 1 << 3,
    MARK_GLUE = 1 << 4, /* inlined native functions have it too */
    MARK_FOLDS = MARK_COLLAPSE | MARK_DEEP,
};

struct frame_site {
    struct site site;
    uint32_t marks;
};

/* What is asked of a frame for each stack that it is in, kept small. */
struct known_frame {
    struct frame_site found;
    uint32_t mapper : 30; /* the only one that `found` holds for, or 0 for all */
    uint32_t is_engine : 1;
    uint32_t is_scope : 1;
    uint32_t plain_for; /* plus one, the mapper for which it expands to `found` alone; or all */
};

#define PLAIN_FOR_ALL UINT32_MAX

static inline bool known_is_plain(const struct known_frame *known, uint32_t mapper) {
    return known->plain_for == PLAIN_FOR_ALL || known->plain_for == mapper + 1;
}

struct sites;

/* Borrows everything. `sourcemaps` and `natives` may be NULL. */
struct sites *sites_new(enum query_by by, const struct shape *shape, struct entries *entries,
                        struct sourcemaps *sourcemaps, struct natives *natives);
void sites_free(struct sites *sites);

/* Makes `batch` the one that ids refer to, for as long as it is lent. */
void sites_follow(struct sites *sites, const struct profile_batch *batch);

/* The process whose files apply to a sample, or 0: what its frames' sites depend on. */
uint32_t sites_mapper(const struct sites *sites, const struct profile_sample *sample);

/* By frame. It lasts as long as the batch. */
const struct known_frame *sites_known(const struct sites *sites);

/* As it was recorded, but for source maps. */
struct frame_site sites_frame(struct sites *sites, uint32_t id, uint32_t mapper);

/*
 * The same by debug information, and then each function that is inlined in it. Only this opens a
 * binary. The array lasts until the next call.
 */
const struct frame_site *sites_expand(struct sites *sites, uint32_t id, uint32_t mapper,
                                      size_t *count);

struct site sites_thread(struct sites *sites, uint32_t id, unsigned tier);
struct site sites_truncated(struct sites *sites, enum profile_end end);

/* Stands in for a stack without frames, so that self times add up to the whole. */
struct site sites_empty(struct sites *sites);

/* Whether the entry stands for all that it calls. */
bool sites_folds(const struct sites *sites, uint32_t entry);

/* Whether the sample passes through the shape's focus. */
bool sites_in_focus(struct sites *sites, const struct profile_sample *sample);
