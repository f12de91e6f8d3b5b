/* Binary search. */
#pragma once

#include <stddef.h>

/*
 * How many of `count` items come before a point. `is_before` is an expression in `index`, which
 * this declares. If the items are out of order the answer is still at most `count`.
 */
#define bisect(count, index, is_before)                                                            \
    ({                                                                                             \
        size_t low_ = 0;                                                                           \
        for (size_t high_ = (count); low_ < high_;) {                                              \
            size_t index = low_ + (high_ - low_) / 2;                                              \
            if (is_before)                                                                         \
                low_ = (index) + 1;                                                                \
            else                                                                                   \
                high_ = index;                                                                     \
        }                                                                                          \
        low_;                                                                                      \
    })
