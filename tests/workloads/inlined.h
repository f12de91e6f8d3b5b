/* The hot line of inlined.c, in a file of its own. Tests find lines by their comments. */
#pragma once

static inline __attribute__((always_inline)) unsigned mix(unsigned sum, unsigned divisor) {
    // clang-format off
    for (unsigned step = 0; step < 20000; step++) sum = (sum * 31 + step) / divisor; /* HOT */
    // clang-format on
    return sum;
}
