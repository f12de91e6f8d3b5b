/* Preloaded, it makes any program's malloc an allocator that calls libjitprof. */
#include <jitprof/jitprof.h>
#include <stdlib.h>

void *next_malloc(size_t size) __asm__("__libc_malloc");

void *malloc(size_t size) {
    jitprof_alloc("block", size);
    return next_malloc(size);
}
