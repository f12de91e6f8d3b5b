/* The tiers view: which owners of a finished QUERY_TIERS are slow for how they are compiled. */
#pragma once

#include "client/query/query.h"

/* From the least to the most urgent. */
enum finding {
    FINDING_NONE,
    FINDING_LOW_TIER,
    FINDING_RECOMPILED,
    FINDING_DEOPTIMIZED,
    FINDING_COUNT,
};

extern const char *const finding_names[FINDING_COUNT];

struct findings_row {
    const struct tiers_row *owner; /* borrowed; its most frequent remark is first */
    enum finding finding;
};

struct findings {
    struct findings_row *rows; /* those with a finding, the worst first; then the rest by time */
    size_t n_rows;
    size_t n_unseen; /* rows that cannot be optimized, and whose time no sample shows */
    size_t n_findings;
    size_t hidden_rows;
    uint64_t hidden_ns;
};

/* Hides the rows that have no finding, and less time than `min_ns`. */
struct findings findings_compute(const struct query *query, uint64_t min_ns);
void findings_clear(struct findings *findings);

#define auto_findings __attribute__((cleanup(findings_clear)))
