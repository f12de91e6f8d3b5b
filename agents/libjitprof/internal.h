/* SPDX-License-Identifier: MIT */
/* Keeps the library's symbols from meeting a host's, which visibility cannot do in an archive. */
#pragma once

#define INTERNAL(name) __asm__("jitprof_internal_" #name)

/* For hot paths, where a real call would pass a struct through memory. */
#define ALWAYS_INLINE __attribute__((always_inline)) static inline
