/*
 * Writes rows as gzipped pprof profiles, one after another. Each is streamed: names are defined as
 * samples first use them. No address is written.
 */
#pragma once

#include <stdio.h>

#include "client/export/rows.h"

struct pprof;

/* Borrows `rows`, whose query has all of its samples. */
struct pprof *pprof_new(const struct rows *rows, enum profile_kind kind);
void pprof_free(struct pprof *pprof);

/* Starts a profile. The caller checks `out` for errors. */
void pprof_begin(struct pprof *pprof, FILE *out, uint64_t start, uint64_t duration);

/* With `labelled`, the sample carries the row's labels. */
void pprof_add(struct pprof *pprof, const struct row *row, bool labelled);

/* The bytes of this profile so far, before compression. */
size_t pprof_size(const struct pprof *pprof);

void pprof_end(struct pprof *pprof);

typedef struct pprof Pprof;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pprof, pprof_free)
