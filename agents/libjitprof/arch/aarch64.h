/* SPDX-License-Identifier: MIT */
/* What libjitprof needs of arm64. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define ARCH_PAGE_BYTES UINT64_C(65536) /* the largest that a kernel may have */
#define ARCH_COPY_STEP 0

/* Compares and swaps a word that only this thread and its signal handlers use. */
static inline bool arch_replace_own(uint64_t *word, uint64_t expected, uint64_t value) {
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    bool replaced = __atomic_compare_exchange_n(word, &expected, value, false, __ATOMIC_RELAXED,
                                                __ATOMIC_RELAXED);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return replaced;
}

/* Adds to such a word. */
static inline void arch_add_own(uint64_t *word, uint64_t amount) {
    __atomic_fetch_add(word, amount, __ATOMIC_RELAXED);
}

/* Copies text, and returns its length, or `room` if that is less. */
static inline size_t arch_copy_text(char *to, const char *text, size_t room) {
    size_t length = strnlen(text, room);

    memcpy(to, text, length);
    return length;
}

/* The first thread sets its pointer itself, and the kernel learns of it at a context switch. */
static inline void arch_show_thread_pointer(void) {
    if (gettid() == getpid())
        nanosleep(&(struct timespec){.tv_nsec = 100000}, NULL);
}

/* A bare wait4(), which adds no frame, keeps errno and is no point of cancellation. */
__attribute__((always_inline)) static inline void arch_wait_with(long pid, const void *fifth) {
    register long first __asm__("x0") = pid;
    register long status __asm__("x1") = 0;
    register long options __asm__("x2") = WNOHANG;
    register long usage __asm__("x3") = 0;
    register const void *extra __asm__("x4") = fifth;
    register long number __asm__("x8") = SYS_wait4;

    __asm__ volatile("svc #0"
                     : "+r"(first)
                     : "r"(status), "r"(options), "r"(usage), "r"(extra), "r"(number)
                     : "memory");
}
