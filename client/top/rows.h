/* The lists of jitprof-top, from a finished QUERY_STACKS. Each is a new array of struct row. */
#pragma once

#include "client/query/query.h"

#define ROW_NO_ENTRY UINT32_MAX

struct row {
    uint32_t entry;
    uint32_t process; /* one that it ran in */
    bool shared;      /* it also ran in a process of another name */
    struct times times;
    uint64_t inlined_ns; /* the part of its total in which it was inlined into its caller */
};

GArray *rows_of_processes(struct query *query);

/* `process` is an entry, or ROW_NO_ENTRY for all. */
GArray *rows_of_functions(struct query *query, uint32_t process);

/*
 * The callers of the last of `chain`, a function followed by its callers. Each row has the part of
 * the first function's self and total time that came that way, in the tiers of the caller. A sample
 * counts once, for the function's innermost call, and a function is not its own caller.
 */
GArray *rows_of_callers(struct query *query, uint32_t process, const uint32_t *chain,
                        size_t length);
