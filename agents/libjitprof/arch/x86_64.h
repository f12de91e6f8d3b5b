/* SPDX-License-Identifier: MIT */
/* What libjitprof needs of x86-64. */
#pragma once

#include <emmintrin.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define ARCH_PAGE_BYTES UINT64_C(4096)
#define ARCH_COPY_STEP sizeof(__m128i)

/*
 * Compares and swaps a word that only this thread and its signal handlers use. One instruction is
 * enough for that, and without the bus lock it is several times faster.
 */
static inline bool arch_replace_own(uint64_t *word, uint64_t expected, uint64_t value) {
    bool replaced;

    __asm__ volatile("cmpxchgq %3, %1"
                     : "=@ccz"(replaced), "+m"(*word), "+a"(expected)
                     : "r"(value)
                     : "memory");
    return replaced;
}

/* Adds to such a word. */
static inline void arch_add_own(uint64_t *word, uint64_t amount) {
    __asm__("addq %1, %0" : "+m"(*word) : "er"(amount));
}

/*
 * Copies text in one pass, and returns its length, or `room` if that is less. It may read past the
 * end within a page, and write up to ARCH_COPY_STEP bytes past `room`.
 */
__attribute__((no_sanitize("address"))) static inline size_t
arch_copy_text(char *to, const char *text, size_t room) {
    for (size_t done = 0; done < room;) {
        if ((uintptr_t)(text + done) % ARCH_PAGE_BYTES > ARCH_PAGE_BYTES - ARCH_COPY_STEP) {
            if (!(to[done] = text[done]))
                return done;
            done++;
            continue;
        }

        __m128i bytes = _mm_loadu_si128((const void *)(text + done));
        unsigned ends = (unsigned)_mm_movemask_epi8(_mm_cmpeq_epi8(bytes, _mm_setzero_si128()));
        _mm_storeu_si128((void *)(to + done), bytes);
        if (ends) {
            done += (size_t)__builtin_ctz(ends);
            return done < room ? done : room;
        }
        done += ARCH_COPY_STEP;
    }
    return room;
}

/* The kernel knows it from the start. */
static inline void arch_show_thread_pointer(void) {
}

/* A bare wait4(), which adds no frame, keeps errno and is no point of cancellation. */
__attribute__((always_inline)) static inline void arch_wait_with(long pid, const void *fifth) {
    register long usage __asm__("r10") = 0;
    register const void *extra __asm__("r8") = fifth;
    long number = SYS_wait4;

    __asm__ volatile("syscall"
                     : "+a"(number)
                     : "D"(pid), "S"(0L), "d"((long)WNOHANG), "r"(usage), "r"(extra)
                     : "rcx", "r11", "memory");
}
