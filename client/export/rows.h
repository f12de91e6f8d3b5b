/* The samples of a QUERY_STACKS, summed by stack and by the labels that an exporter gives them. */
#pragma once

#include "client/query/query.h"
#include "lib/profile/intern.h"

/* What labels may depend on. */
struct row_source {
    const struct profile_process *process;
    const struct profile_thread *thread;
    unsigned tier; /* of the innermost frame, or TIER_NONE */
};

/* Fills `labels` by rows_label(). */
typedef void rows_labeller(void *context, struct row_source source, GString *labels);

struct row {
    uint64_t time; /* of its earliest sample */
    uint64_t count;
    uint64_t weight;
    uint32_t set;  /* of labels */
    uint32_t node; /* in the query's calls; the outermost is the process, which is no frame */
};

struct rows {
    struct query *query;
    GArray *all;     /* of struct row */
    GPtrArray *sets; /* each a key, its value, the next key and so on, ended by NULL */
    struct profile_span span;
    uint64_t slot_ns; /* if the caller sets it, no row spans a multiple of it */
    /* If the caller sets it, each sample is also in `each`, unless there are more: then none is. */
    size_t each_max;
    GArray *each; /* of struct row */

    rows_labeller *labeller;
    void *context;
    struct intern row_keys, set_keys;
    GArray *known_sets; /* by thread and tier, a set plus one */
    uint64_t known_for; /* the query's `n_segments` */
};

/* Takes the samples that `query`, which it borrows, is given from now on. */
struct rows *rows_new(struct query *query, rows_labeller *labeller, void *context);
void rows_free(struct rows *rows);

/* Adds a label, made printable, unless its value is empty. */
void rows_label(GString *labels, const char *key, const char *value);

/* For sorting rows: by set, and then by time. */
int rows_compare(const void *left, const void *right);

/* What a viewer is to call an entry (g_free). Viewers merge by name, so none is just anonymous. */
char *rows_frame_name(struct entries *entries, uint32_t id);

typedef struct rows Rows;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Rows, rows_free)
