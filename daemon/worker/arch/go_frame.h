/* How Go lays out its frames, and how its runtime's assembly moves between stacks. */
#pragma once

#include "daemon/worker/arch/code.h"

/* In bytes. The sizes of a function's stretches count these. */
extern const uint8_t go_instruction_unit;

/* What the rules of one function need to know of others. Starts zeroed. */
struct go_landmarks {
    uint32_t saver;            /* the function that is called before each switch */
    int16_t working_for;       /* where an `m` has its goroutine, which differs by version */
    int16_t goroutine_under_c; /* where asmcgocall keeps it, from the stack pointer */
};

struct go_function {
    const char *name;
    bool is_outermost;
    bool switches_stack;
};

static inline bool go_is_runtime(const char *name, const char *function) {
    return g_str_has_prefix(name, "runtime.") && strcmp(name + strlen("runtime."), function) == 0;
}

void go_note_landmark(struct go_landmarks *landmarks, const char *name, struct machine_code code);

/* Adds the rows for a stretch over which the function has taken `depth` bytes of stack. */
void go_add_stretch(const struct go_landmarks *landmarks, const struct go_function *function,
                    struct machine_code code, int32_t depth, struct table_builder *builder);
