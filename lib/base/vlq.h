/* The numbers in a source map's mappings: differences, in base 64. They are untrusted. */
#pragma once

#include "lib/base/cursor.h"

#define VLQ_BITS 5
#define VLQ_MORE (1 << VLQ_BITS)
#define VLQ_SHIFT_MAX 30

static inline int vlq_digit(uint8_t digit) {
    if (digit >= 'A' && digit <= 'Z')
        return digit - 'A';
    if (digit >= 'a' && digit <= 'z')
        return digit - 'a' + 26;
    if (digit >= '0' && digit <= '9')
        return digit - '0' + 52;
    return digit == '+' ? 62 : digit == '/' ? 63 : -1;
}

/* Adds the next number to `field`, which must stay within 31 bits. */
static inline void vlq_add(struct cursor *in, uint32_t *field) {
    int64_t bits = 0;
    int digit = VLQ_MORE;

    for (unsigned shift = 0; digit & VLQ_MORE; shift += VLQ_BITS) {
        digit = vlq_digit(cursor_u8(in));
        if (digit < 0 || shift > VLQ_SHIFT_MAX) {
            in->failed = true;
            return;
        }
        bits |= (int64_t)(digit & (VLQ_MORE - 1)) << shift;
    }

    int64_t sum = *field + (bits & 1 ? -(bits >> 1) : bits >> 1);
    in->failed |= sum < 0 || sum > INT32_MAX;
    *field = (uint32_t)sum;
}
