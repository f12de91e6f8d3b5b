/*
 * Gathers the collections of any number of profiles, with their processes and what set them off.
 * Records are not trusted. It owns all strings, which are printable. Times are wall times.
 */
#pragma once

#include "client/query/entry.h"
#include "lib/profile/reader.h"

#define COLLECTIONS_RECORDS (1U << PROFILE_RECORD_COLLECTION | 1U << PROFILE_RECORD_GC_NOTICE)
#define COLLECTIONS_SAMPLES (1U << PROFILE_KIND_CPU | 1U << PROFILE_KIND_GC)

/* A process, through all of its execs. */
struct gc_subject {
    uint32_t pid;
    uint64_t start_ns;
    uint64_t machine;
    uint32_t exec_count; /* of the image that the names are from */
    const char *comm, *runtime, *host;
    uint32_t machine_number;  /* from 0, in the order that they were met */
    bool watched;             /* it has a collection or a notice */
    struct profile_span span; /* from the first that was seen of it to the last */
    uint64_t lost;
    const char *lack; /* what the daemon said is missing, or NULL */
    size_t n_pauses;
    uint64_t paused_ns; /* in which any of its threads was in a pause */
    uint64_t paused_until;
    GArray *triggers;
};

struct gc_part {
    const char *name;
    uint64_t start, duration; /* within its collection */
};

struct gc_entry {
    struct gc_subject *subject;
    const char *kind, *cause, *thread;
    const char *trigger; /* the innermost functions of the stack that set it off, or NULL */
    uint64_t start, duration;
    uint64_t before, after; /* or PROFILE_HEAP_UNKNOWN */
    uint32_t tid;
    uint32_t first_part, n_parts;
    bool concurrent;
};

struct collections {
    GArray *entries; /* once finished, by start */
    GArray *parts;
    GPtrArray *subjects;

    GHashTable *known;     /* the subjects */
    GPtrArray *by_process; /* the same, by their ids in a batch */
    GHashTable *by_stack;  /* triggers */
    GStringChunk *strings;
    struct entries *names;
    GHashTable *machines; /* their numbers */
};

struct collections *collections_new(void);
void collections_free(struct collections *collections);

/* Each batch, and each record of a kind in COLLECTIONS_RECORDS. */
void collections_add_batch(struct collections *collections, const struct profile_batch *batch);
void collections_add_record(struct collections *collections, const struct profile_batch *tables,
                            const struct profile_record *record);
void collections_finish(struct collections *collections);

/* The process of a thread of the latest batch. */
struct gc_subject *collections_subject(struct collections *collections,
                                       const struct profile_batch *batch, uint32_t thread);

/* A printable copy that lasts as long as the rest. Equal texts get one address. */
const char *collections_keep(struct collections *collections, const char *text);

/* "", or " on web1" if there are several machines (g_free). */
char *collections_host(const struct collections *collections, const struct gc_subject *subject);

/* Says on standard error what is missing from them. */
void collections_warn(const struct collections *collections);

static inline const struct gc_part *collections_part(const struct collections *collections,
                                                     const struct gc_entry *entry, size_t i) {
    return &g_array_index(collections->parts, struct gc_part, entry->first_part + i);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): `entry` is declared here */
#define COLLECTIONS_FOR_EACH(entry, collections)                                                   \
    for (struct gc_entry *entry = (void *)(collections)->entries->data;                            \
         entry && entry < &g_array_index((collections)->entries, struct gc_entry,                  \
                                         (collections)->entries->len);                             \
         entry++)
/* NOLINTEND(bugprone-macro-parentheses) */

typedef struct collections Collections;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Collections, collections_free)
