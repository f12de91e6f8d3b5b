/* Signals that are waited for, and not handled. */
#pragma once

#include <signal.h>

/* Blocks the signals in `numbers`, which ends with 0, and returns their set. */
static inline sigset_t signals_block(const int *numbers) {
    sigset_t set;

    sigemptyset(&set);
    for (; *numbers; numbers++)
        sigaddset(&set, *numbers);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return set;
}
