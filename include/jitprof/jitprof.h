/* SPDX-License-Identifier: MIT */
/*
 * libjitprof: tells jitprofd what a program's generated code is, and what its threads are doing.
 *
 * There is nothing to set up or tear down, and no daemon need be running. Every function may be
 * called from any thread, in a signal handler and after fork. None waits, calls malloc, changes
 * errno or keeps a pointer that it was given. Each returns 0 or a negative errno, which a caller
 * may ignore: code whose announcement failed has no name, and never an earlier one.
 */
#ifndef JITPROF_JITPROF_H
#define JITPROF_JITPROF_H

#include <stddef.h>
#include <stdint.h>

#include <jitprof/wire.h>

#ifdef __cplusplus
extern "C" {
#endif

#define JITPROF_API __attribute__((visibility("default")))

/* What code was generated for. Code with equal owners is one row of a report. */
struct jitprof_owner {
    const char *name;
    const char *script;
    uint32_t line;
    uint32_t column;
};

struct jitprof_inlinee {
    struct jitprof_owner owner;
    uint32_t parent;    /* an earlier inlinee, counted from 1, or 0 for the code's owner */
    uint32_t call_line; /* in the parent */
};

/* Zero it first. Only `struct_size`, `address` and `size` are required. */
struct jitprof_code {
    size_t struct_size; /* sizeof(struct jitprof_code) */
    const void *address;
    size_t size;
    struct jitprof_owner owner;
    uint32_t tier;       /* enum jitprof_tier */
    uint32_t osr;        /* not 0 if the code is entered by on-stack replacement */
    const char *variant; /* the runtime's own word for the tier */
    const struct jitprof_line *lines;
    size_t n_lines;
    const struct jitprof_inlinee *inlinees;
    size_t n_inlinees;
    const struct jitprof_unwind *unwind; /* with no rows, the code is walked by frame pointer */
    size_t n_unwind;
    const void *bytes; /* `size` bytes of machine code, to be copied into the record */
};

/*
 * Announces code, before it first runs. It ends every region that it overlaps.
 *
 * -EINVAL  the range is empty or wraps, or a table breaks its rules
 * -E2BIG   the record is too large, or sets members that this version does not know
 * -ENOSPC  the names of live code fill the registry
 */
JITPROF_API int jitprof_load(const struct jitprof_code *code);

/* The region of `size` bytes that starts at `from` now starts at `to`. */
JITPROF_API int jitprof_move(const void *from, const void *to, size_t size);

/* Ends every region that overlaps the range. Size 0 ends the one that holds `address`. */
JITPROF_API int jitprof_unload(const void *address, size_t size);

/*
 * Says why an owner's code is as it is, for `jitprof-report --tiers`. `reason` may be NULL. `total`
 * is how often this has happened so far, or 0 for once more.
 */
JITPROF_API int jitprof_remark(const struct jitprof_owner *owner, enum jitprof_remark_kind kind,
                               const char *reason, uint32_t total);

#define JITPROF_SCOPES_MAX 32 /* deeper ones are shown as one, with no name */
#define JITPROF_LABELS_MAX 16
#define JITPROF_KEY_MAX 64
#define JITPROF_TEXT_MAX 254 /* bytes of a scope's name, or of "KEY=VALUE"; the rest is cut off */

/*
 * Puts this thread in a scope, inside those that it is in. Returns what jitprof_scope_leave()
 * takes, which is a negative errno on failure.
 */
JITPROF_API int jitprof_scope_enter(const char *name);

/* Leaves that scope, and any inside it that an exception or longjmp has skipped. */
JITPROF_API void jitprof_scope_leave(int scope);

/*
 * Gives this thread a label, in place of any with that key. A NULL value removes it.
 *
 * -EINVAL  the key is empty, too long, or has a '='
 * -ENOSPC  the thread has JITPROF_LABELS_MAX others
 */
JITPROF_API int jitprof_label(const char *key, const char *value);

/*
 * Counts an allocation of the caller's, for `--alloc`. Call it for every one: it samples them by
 * bytes, and only then reads the name, which may be NULL. In C it is also a macro, which makes no
 * call between samples, and evaluates `class_name` only if it does make one.
 */
JITPROF_API void jitprof_alloc(const char *class_name, size_t size);

/* For the macro alone: one more than the bytes before the thread's next sample, or 0 at first. */
JITPROF_API extern __thread size_t jitprof_alloc_countdown
    __attribute__((tls_model("initial-exec")));

#define jitprof_alloc(class_name, size)                                                            \
    do {                                                                                           \
        size_t jitprof_size = (size);                                                              \
        if (__builtin_expect(jitprof_size < jitprof_alloc_countdown, 1))                           \
            jitprof_alloc_countdown -= jitprof_size;                                               \
        else                                                                                       \
            jitprof_alloc(class_name, jitprof_size);                                               \
    } while (0)

/*
 * For an allocator that counts bytes itself, in place of jitprof_alloc(). Returns how many may be
 * allocated before the next sample: call it again with the object that passes that number. Size 0
 * only asks.
 */
JITPROF_API size_t jitprof_alloc_sample(const char *class_name, size_t size);

#ifdef __cplusplus
}
#endif

#endif
