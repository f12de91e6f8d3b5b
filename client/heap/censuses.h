/*
 * The censuses in a profile, and what grew between them. Records are not trusted, and every string
 * in the result is printable. docs/heap.md describes the JSON.
 */
#pragma once

#include <jansson.h>

#include "lib/profile/reader.h"

struct censuses;

struct censuses *censuses_new(void);
void censuses_free(struct censuses *censuses);

/* Takes PROFILE_RECORD_CENSUS in any order. Only a heap's first and last keep their classes. */
void censuses_add(struct censuses *censuses, const struct profile_batch *tables,
                  const struct profile_record *record);

/* A new array with an object for each heap, the one with the latest census first. */
json_t *censuses_describe(const struct censuses *censuses);

/* The figures and classes of one record's value, as a new object. */
json_t *census_describe(GVariant *value, uint64_t time);

typedef struct censuses Censuses;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Censuses, censuses_free)
