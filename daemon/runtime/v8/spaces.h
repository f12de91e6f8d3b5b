/*
 * The heaps of a process's isolates, their spaces and their pages. No symbol describes these, so
 * the offsets are in a table by version, and each structure must point back to its heap before it
 * is believed. All of it is hostile, and changes while it is read.
 */
#pragma once

#include "daemon/runtime/v8/build.h"

enum v8_space {
    V8_SPACE_YOUNG,
    V8_SPACE_YOUNG_LARGE, /* before V8_SPACE_LARGE, to which its pages move */
    V8_SPACE_LARGE,
    V8_SPACE_CODE_LARGE,
    V8_SPACE_TRUSTED_LARGE,
    V8_SPACE_OLD,
    V8_SPACE_MAP,
    V8_SPACE_TRUSTED,
    V8_SPACE_CODE,
    V8_SPACES
};

struct v8_spaces {
    const struct v8_build *build;
    const struct v8_space_layout *layout;
    int memory;
    uint64_t heap;
    uint64_t isolate;
};

/* Equal before and after a read only if no collection has run during it. */
struct v8_moment {
    uint32_t state; /* 0 between collections */
    uint32_t n_full;
    uint32_t n_collections;
    uint64_t first_young; /* the count moves ahead of the state, but this during the collection */
};

struct v8_range {
    uint64_t start, end;
};

struct v8_page {
    uint64_t address; /* of what describes it */
    uint64_t next;
    struct v8_range area;
    bool swept; /* else its dead objects are still there, and their maps may not be */
};

/* Whether a page of a live heap starts at `address`. If so, `spaces` is that heap's. */
bool v8_spaces_at(const struct v8_build *build, int memory, uint64_t address,
                  struct v8_spaces *spaces);

/* False if the heap has gone. */
bool v8_spaces_moment(const struct v8_spaces *spaces, struct v8_moment *moment);
bool v8_moment_equals(const struct v8_moment *left, const struct v8_moment *right);

/* The first page of a space, or 0. Sets the bytes that its pages take. */
uint64_t v8_spaces_first(const struct v8_spaces *spaces, enum v8_space space, uint64_t *committed);

/* False unless it is a page of this heap. */
bool v8_spaces_page(const struct v8_spaces *spaces, uint64_t address, struct v8_page *page);

/* What the isolate's thread has taken from the young or the old space, and not yet used. */
struct v8_range v8_spaces_reserved(const struct v8_spaces *spaces, enum v8_space space);

/* Where the young objects end: `page` is the last in use. False if they are not in semi-spaces. */
bool v8_spaces_young_end(const struct v8_spaces *spaces, struct v8_page *page, uint64_t *end);
