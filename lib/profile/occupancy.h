/* SPDX-License-Identifier: MIT */
/* The bands that heap pages are summed in. A sum of pages lies in the same band as each of them. */
#pragma once

#include <stdint.h>

#define OCCUPANCY_STEPS 10
#define OCCUPANCY_EMPTY 0
#define OCCUPANCY_FULL (OCCUPANCY_STEPS + 1)
#define OCCUPANCY_BANDS (OCCUPANCY_FULL + 1)

/* Between empty and full, band N is above N - 1 tenths and up to N. */
static inline unsigned occupancy_band(uint64_t used, uint64_t size) {
    if (!used)
        return OCCUPANCY_EMPTY;
    if (used >= size)
        return OCCUPANCY_FULL;

    unsigned band = 1;
    while ((unsigned __int128)used * OCCUPANCY_STEPS > (unsigned __int128)size * band)
        band++;
    return band;
}
