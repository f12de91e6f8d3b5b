/* Stretches of code, packed so that half a million of them are cheap to hold and to sort. */
#pragma once

#include <stddef.h>
#include <stdint.h>

struct span {
    uint32_t start; /* from a base address that the holder knows */
    uint32_t size;
    uint32_t value;
};

static inline uint64_t span_end(const struct span *span) {
    return (uint64_t)span->start + span->size;
}

/*
 * Sorts records of `words` 32-bit words by the word numbered `key`. Unlike qsort(), it takes linear
 * time and no second copy.
 */
void span_sort(void *records, size_t count, size_t words, size_t key);

/* How many of the sorted records, which each begin with a span, start at or below `offset`. */
size_t span_search(const void *records, size_t count, size_t record_size, uint64_t offset);

#define SPAN_SORT(array, type, member)                                                             \
    span_sort((array)->data, (array)->len, sizeof(type) / sizeof(uint32_t),                        \
              offsetof(type, member) / sizeof(uint32_t))
