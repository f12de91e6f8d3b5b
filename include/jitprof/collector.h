/* SPDX-License-Identifier: MIT */
/*
 * libjitprof for a garbage collector: its collections, what is in its heap, and what keeps that
 * alive. collector-api.md in jitprof's docs is the guide. The promises of <jitprof/jitprof.h> hold,
 * so all of this may be called while other threads are stopped, wherever they are.
 */
#ifndef JITPROF_COLLECTOR_H
#define JITPROF_COLLECTOR_H

#include <jitprof/jitprof.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What a recording can ask for. Each is switched by itself. */
enum jitprof_switch {
    JITPROF_GC = 1,     /* collections and phases */
    JITPROF_HEAP = 2,   /* a census by class, and the occupancy of pages */
    JITPROF_MARKING = 4 /* what was marked, and from where */
};

/* The switches that are on. */
JITPROF_API unsigned jitprof_switches(void);

/* For jitprof_wanted() alone: a word in which a switch's bit is clear only if it is off. */
JITPROF_API extern const uint64_t *jitprof_switch_hint;

/* Those of `switches` that are on. When none is, this is two loads and no call. */
static inline unsigned jitprof_wanted(unsigned switches) {
    const uint64_t *hint = __atomic_load_n(&jitprof_switch_hint, __ATOMIC_RELAXED);

    return __atomic_load_n(hint, __ATOMIC_RELAXED) & switches ? jitprof_switches() & switches : 0;
}

#define JITPROF_PHASES_MAX 16 /* later ones count as part of the last of these */
#define JITPROF_WORD_MAX 63   /* bytes kept of a collection's kind or cause, or of a phase's name */

/* The caller's storage for one collection, which one thread at a time may use. */
struct jitprof_collection {
    uint64_t opaque[256];
};

/*
 * `kind` and `cause` are the collector's own words, and may be NULL. `flags` is 0 for a pause, or
 * JITPROF_CONCURRENT. `heap_bytes` may be JITPROF_BYTES_UNKNOWN. If JITPROF_GC is off now, this and
 * the next two do nothing.
 */
JITPROF_API void jitprof_collection_begin(struct jitprof_collection *collection, const char *kind,
                                          const char *cause, unsigned flags, uint64_t heap_bytes);

/* Ends the present phase, and starts one unless `name` is NULL: "mark", "sweep", "compact". */
JITPROF_API void jitprof_collection_phase(struct jitprof_collection *collection, const char *name);

JITPROF_API int jitprof_collection_end(struct jitprof_collection *collection, uint64_t heap_bytes);

/*
 * One look at the heap, summed in the process. Any number of threads may add to it at once. Every
 * call takes NULL, and then does nothing.
 *
 * Classes, roots and spaces are keys: any numbers that the collector can name at the end, such as
 * the addresses of its type descriptors. Keys with equal names are one row of a report.
 */
struct jitprof_survey;

/*
 * Starts a survey for JITPROF_HEAP, JITPROF_MARKING or both. `flags` is JITPROF_LIVE_ONLY if it
 * will count no garbage. Returns NULL if they are off, if earlier surveys have used up their rate,
 * or if there is no memory: the collector then need not walk its heap.
 */
JITPROF_API struct jitprof_survey *jitprof_survey_begin(unsigned switches, unsigned flags);

/* JITPROF_HEAP: there are this many more objects of a class, with this many bytes in all. */
JITPROF_API void jitprof_survey_count(struct jitprof_survey *survey, uintptr_t class_key,
                                      uint64_t objects, uint64_t bytes);

/* JITPROF_HEAP: objects take up `used` of this page's `size` bytes. */
JITPROF_API void jitprof_survey_page(struct jitprof_survey *survey, uintptr_t space_key,
                                     const void *address, size_t size, size_t used);

/* JITPROF_MARKING: an object has just been marked, because one of `retainer_key` refers to it. */
JITPROF_API void jitprof_survey_mark(struct jitprof_survey *survey, uintptr_t class_key,
                                     size_t bytes, uintptr_t retainer_key);

/* The same, because a root does, such as a stack or the globals. */
JITPROF_API void jitprof_survey_root(struct jitprof_survey *survey, uintptr_t class_key,
                                     size_t bytes, uintptr_t root_key);

/* Names a key. The text is copied before the next call, up to JITPROF_TEXT_MAX bytes. */
typedef const char *jitprof_namer(uintptr_t key, void *context);

/*
 * Records the survey and frees it, once no thread adds to it any more. With a NULL `namer`, every
 * key is the address of its name.
 */
JITPROF_API int jitprof_survey_end(struct jitprof_survey *survey, jitprof_namer *namer,
                                   void *context);

#ifdef __cplusplus
}
#endif

#endif
