/* Confines a process before it reads anything that a target made. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct sandbox {
    int socket;
    int result; /* or -1 */
    uint64_t result_size, memory, cpu_seconds;
    bool is_lenient; /* a call that is not allowed fails, where it would kill the process */
};

/*
 * From here on the process can only compute, map files privately, talk on `socket` and write to
 * `result`, within its limits.
 */
bool sandbox_enter(struct sandbox sandbox);
