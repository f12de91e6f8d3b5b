#include "client/report/memory.h"

#include <malloc.h>
#include <stdint.h>
#include <sys/mman.h>
#include <unistd.h>

#define HEAP_STEP (64 << 20)
#define OWN_MAPPING_MIN (16 << 20) /* what is larger grows without being copied */
#define FIRST_REQUEST (1 << 20)    /* more than the heap has at the start */

void memory_expect_growth(void) {
    uintptr_t start = (uintptr_t)sbrk(0);

    mallopt(M_MMAP_THRESHOLD, OWN_MAPPING_MIN);
    mallopt(M_TRIM_THRESHOLD, 2 * HEAP_STEP);
    mallopt(M_TOP_PAD, HEAP_STEP);

    void *volatile grown = malloc(FIRST_REQUEST);
    madvise((void *)start, (uintptr_t)sbrk(0) - start, MADV_HUGEPAGE);
    free(grown);
}
