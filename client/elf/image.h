/*
 * Writes one process's generated code as an ELF file, with a section and a symbol for each version.
 *
 * Code lies at the address where it ran. Where that was used more than once, a later version lies a
 * multiple of 2^48 higher, so that its low digits and its relative jumps still read the same.
 */
#pragma once

#include "client/code/compiled.h"

/* `versions` are struct compiled, in the order that they came. Returns 0 or -errno. */
int image_write(int fd, const GPtrArray *versions);
