#include "daemon/worker/span.h"

#define DIGIT_BITS 8
#define DIGITS (1U << DIGIT_BITS)
#define FEW_RECORDS 24 /* an insertion sort is quicker below this */

struct shape {
    size_t words;
    size_t key;
};

static void swap(uint32_t *a, uint32_t *b, struct shape shape) {
    for (size_t i = 0; i < shape.words; i++) {
        uint32_t word = a[i];

        a[i] = b[i];
        b[i] = word;
    }
}

static void sort_few(uint32_t *records, size_t count, struct shape shape) {
    for (size_t i = 1; i < count; i++)
        for (uint32_t *at = records + i * shape.words;
             at > records && at[shape.key] < (at - shape.words)[shape.key]; at -= shape.words)
            swap(at, at - shape.words, shape);
}

/* Moves each record to the bucket of its key's digit at `shift`, then sorts the buckets. */
static void sort_from(uint32_t *records, size_t count, struct shape shape, int shift) {
    if (count <= FEW_RECORDS) {
        sort_few(records, count, shape);
        return;
    }

    size_t next[DIGITS], end[DIGITS] = {0};
    for (size_t i = 0; i < count; i++)
        end[(records[i * shape.words + shape.key] >> shift) % DIGITS]++;
    for (size_t digit = 0, total = 0; digit < DIGITS; digit++) {
        next[digit] = total;
        end[digit] = total += end[digit];
    }

    for (size_t digit = 0, first = 0; digit < DIGITS; first = end[digit++]) {
        while (next[digit] < end[digit]) {
            uint32_t *record = records + next[digit] * shape.words;
            size_t home = next[(record[shape.key] >> shift) % DIGITS]++;

            if (record != records + home * shape.words)
                swap(record, records + home * shape.words, shape);
        }
        if (shift > 0 && end[digit] - first > 1)
            sort_from(records + first * shape.words, end[digit] - first, shape,
                      MAX(shift - DIGIT_BITS, 0));
    }
}

void span_sort(void *records, size_t count, size_t words, size_t key) {
    uint32_t bits = DIGITS - 1;

    for (size_t i = 0; i < count; i++)
        bits |= ((const uint32_t *)records)[i * words + key];
    sort_from(records, count, (struct shape){words, key}, (int)g_bit_storage(bits) - DIGIT_BITS);
}

size_t span_search(const void *records, size_t count, size_t record_size, uint64_t offset) {
    const char *first = records;
    size_t low = 0;

    /* The comparison only picks a number, so that no branch is mispredicted. */
    for (; count > 0; count /= 2) {
        const struct span *middle = (const void *)(first + (low + count / 2) * record_size);

        low += (count - count / 2) * (middle->start <= offset);
    }
    return low;
}

const struct span *span_holding(const GArray *spans, uint64_t offset) {
    size_t below = span_search(spans->data, spans->len, sizeof(struct span), offset);
    const struct span *span = below ? &g_array_index(spans, struct span, below - 1) : NULL;

    return span && offset < span_end(span) ? span : NULL;
}
