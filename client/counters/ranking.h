/* Which counted functions to show, and showing them. Counts never share a field with samples. */
#pragma once

#include "client/counters/counted.h"

struct annotation;

struct ranked {
    uint32_t function;
    uint64_t total;
    GPtrArray *versions; /* of struct counted, which it borrows; the highest total first */
};

/*
 * Returns an array of struct ranked, the highest total first. They are those that `names` match
 * best, which leave `missing`; or all if that is NULL. Past `limit`, only those
 * are kept that are also in `choice`, an array of struct chosen.
 */
GPtrArray *ranking_make(const struct counts *counts, char **names, uint32_t limit,
                        const GPtrArray *choice, GPtrArray *missing);

/* Whether the block is over the threshold, in its count or in its samples. */
bool ranking_keeps(const struct annotation *annotation, const struct counted_view *view,
                   const struct counted_block *block);

/* These write `annotation->ranking`; the second as a member that follows others. */
void ranking_text(const struct annotation *annotation);
void ranking_json(const struct annotation *annotation);
