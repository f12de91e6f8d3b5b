/*
 * What a profile is made of, as the writer takes it and the reader gives it back.
 *
 * Strings are never NULL ("" is absent) and hold whatever bytes a target chose, so whoever shows
 * one makes it safe first. Ids count from 1; 0 is none.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "lib/profile/vocabulary.h"

#define PROFILE_NAME_MAX 16384  /* bytes kept of any string */
#define PROFILE_DEPTH_MAX 16384 /* innermost frames kept of any stack */
#define PROFILE_RECORDINGS_MAX 4

/* One program image: exec starts another. The first four members identify it. */
struct profile_process {
    uint8_t boot_id[16];
    uint32_t pid;
    uint64_t start_ns; /* since boot */
    uint32_t exec_count;
    uint32_t uid;
    const char *comm;
    const char *exe;
    const char *cgroup;
    const char *runtime; /* "V8 11.3.244" */
    const char *hint;    /* how to make that runtime name its code, while it names none */
    uint32_t root;       /* a profile_root() */
    uint64_t image_ns;   /* the monotonic time of its exec or fork, or 0 if that was not seen */
    const char *host;    /* the name of its machine; the writer takes NULL as "" */
};

/* Stands for one boot of one host. Machines that are resumed from one snapshot share a boot id. */
uint64_t profile_machine(const struct profile_process *process);

/*
 * Stands for one process through all of its execs, in samples and records alike: before its first
 * sample its start is known only from /proc, and its execs not at all.
 */
uint64_t profile_process_key(const struct profile_process *process);

/* Where samples were taken. A thread gets another id whenever any of this changes. */
struct profile_thread {
    uint32_t process;
    uint32_t tid;
    const char *name;
    uint64_t recordings[PROFILE_RECORDINGS_MAX]; /* their ids; unused slots are 0 */
    const char *labels;                          /* "KEY=VALUE\n" for each, sorted by key */
};

/* What code was generated for, through all of its tiers and copies. */
struct profile_owner {
    const char *name; /* native symbols are stored mangled; "" is anonymous, or has no name */
    const char *script;
    uint32_t line;
    uint32_t column;
    const char *module;   /* a binary's path, "[kernel]", "[vdso]" or "[jit]" */
    const char *build_id; /* in hex; not part of the identity that reports group by */
};

struct profile_frame {
    uint32_t owner;
    uint32_t line;       /* the source line being executed, if known */
    uint32_t column;     /* in that line, from 1, if known */
    uint64_t address;    /* in the ELF file for native code, in the process for generated code,
                            always 0 in the kernel */
    uint32_t process;    /* for generated code, which a late name may rename; otherwise 0 */
    uint32_t offset;     /* of `address` in that version */
    uint64_t version;    /* tells one compilation from every other, in any process; 0 is unknown */
    const char *variant; /* the runtime's own word for the tier: "Maglev" */
    uint8_t tier;        /* enum profile_tier */
    uint8_t walker;      /* enum profile_walker */
    uint8_t unnamed;     /* enum profile_unnamed */
    bool osr;
};

/* A node of the tree of stacks. A parent's id is lower than its child's. */
struct profile_stack {
    uint32_t parent;
    uint32_t frame;
};

struct profile_sample {
    uint64_t time;   /* monotonic when written, wall when read */
    uint64_t weight; /* what it stands for, in the unit of its kind */
    uint32_t count;  /* 1, or more once a segment has shrunk to per-minute totals */
    uint32_t thread;
    uint32_t stack; /* set by the reader; 0 is a stack with no frames */
    uint8_t end;    /* enum profile_end */
    uint8_t kind;   /* enum profile_kind */
};

/* A name that came after its samples: between two monotonic times, inclusive, `frame` was this. */
struct profile_rename {
    uint32_t frame;
    uint64_t since;
    uint64_t until;
    struct profile_owner owner;
    struct profile_frame as; /* gives all but the owner, address, process and walker */
};

/*
 * A segment or a saved profile, open. The names of kernel frames may live in a second file, so
 * that the first can go to a user who may not see them.
 */
struct profile_file {
    int fd;
    int kernel_fd; /* or -1 */
};

/* The wall times of the earliest and the latest of some samples. */
struct profile_span {
    uint64_t first, last;
};

#define PROFILE_SPAN_EMPTY ((struct profile_span){.first = UINT64_MAX})

static inline bool profile_span_is_empty(struct profile_span span) {
    return span.first > span.last;
}

static inline void profile_span_include(struct profile_span *span, uint64_t time) {
    if (time < span->first)
        span->first = time;
    if (time > span->last)
        span->last = time;
}
