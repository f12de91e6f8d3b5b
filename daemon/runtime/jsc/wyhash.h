/* wyhash 4 with seed 0, which Bun's tables are keyed by. */
#pragma once

#include <stddef.h>
#include <stdint.h>

uint64_t wyhash(const char *text, size_t length);
