/* Stretches of code, packed so that half a million of them are cheap to hold and to sort. */
#pragma once

#include <glib.h>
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

/* The last span of a sorted array to start at or below `offset`, if it reaches it, or NULL. */
const struct span *span_holding(const GArray *spans, uint64_t offset);

/* Sorts a GArray of `type` by a member, from the record numbered `first` on. */
#define SPAN_SORT_FROM(array, first, type, member)                                                 \
    span_sort((first) ? &g_array_index(array, type, first) : (void *)(array)->data,                \
              (array)->len - (first), sizeof(type) / sizeof(uint32_t),                             \
              offsetof(type, member) / sizeof(uint32_t))
#define SPAN_SORT(array, type, member) SPAN_SORT_FROM(array, 0, type, member)
