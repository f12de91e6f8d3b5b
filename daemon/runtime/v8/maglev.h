/*
 * Maglev's tables. Before V8 14 its code has no source positions, but each call and each check says
 * which frames the interpreter would have if the code gave up there. All bytes are hostile.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define V8_EXIT_SIZE 4
#define V8_INLINE_DEPTH_MAX 64

/* Optimized code ends with an exit for each check, and then one for each call. */
struct v8_exits {
    uint32_t start;
    uint32_t n_eager;
    uint32_t n_lazy;
};

/* The code up to `end` belongs with that exit. */
struct v8_anchor {
    uint32_t end;
    uint32_t exit;
};

/* An array of struct v8_anchor, one at each call's return address, from the safepoint table. */
GArray *v8_maglev_calls(GBytes *metadata, struct v8_exits exits);

/* Adds the checks in the machine code to its calls, and sorts them. */
void v8_maglev_add_checks(GArray *anchors, GBytes *instructions, struct v8_exits exits);

struct v8_frame_state {
    int32_t bytecode_offset;
    int32_t literal; /* which holds its function */
};

/* The frames of V8 13's translation at `index`, outermost first. Returns how many, or 0. */
size_t v8_maglev_frames(GBytes *translations, uint32_t index,
                        struct v8_frame_state frames[V8_INLINE_DEPTH_MAX]);
