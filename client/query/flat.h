/* The flat view: one row for each entry of a finished query. */
#pragma once

#include "client/query/query.h"

struct flat_row {
    uint32_t entry;
    struct times times;
};

struct flat {
    struct flat_row *rows; /* by self time, then total */
    size_t n_rows;
    size_t hidden_rows;
    uint64_t hidden_ns; /* their self time */
};

/* Hides the rows whose total is under `min_ns`. */
struct flat flat_compute(const struct query *query, uint64_t min_ns);
void flat_clear(struct flat *flat);

#define auto_flat __attribute__((cleanup(flat_clear)))
