/* The answer to one of the collector's notes, while it is put together. */
#pragma once

#include "daemon/runtime/v8/function.h"
#include "daemon/runtime/v8/positions.h"

struct v8_reading {
    struct v8_heap heap;
    struct v8_scripts *scripts;
    union v8_key key;
    uint32_t detail;
    struct code *code;
    GArray *functions; /* of struct v8_function: the code's owner, then its inlinees */
};

static inline struct v8_function *v8_reading_function(const struct v8_reading *reading,
                                                      uint32_t inlinee) {
    return &g_array_index(reading->functions, struct v8_function, inlinee);
}

/* Each returns whether the memory has not failed. The owner comes first. */
bool v8_reading_set_owner(struct v8_reading *reading, uint64_t shared);
bool v8_reading_add_inlinee(struct v8_reading *reading, uint64_t shared, struct v8_position call);

void v8_reading_set_lines(struct v8_reading *reading, const GArray *positions);

/* Says where the machine code of a Code is. */
void v8_reading_set_range(struct v8_reading *reading, uint64_t code);

/* Fills in the code from a Code of Maglev's or TurboFan's. It is right only if that is live. */
void v8_read_optimized(struct v8_reading *reading, uint64_t object);
