/* When a process started, in nanoseconds since boot: what tells apart two that had one pid. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* From the text of /proc/PID/stat. It is as coarse as a clock tick, and 0 on failure. */
uint64_t started_from_stat(const char *stat);
uint64_t started_tick(uint64_t ns);
bool started_together(uint64_t a_ns, uint64_t b_ns);
