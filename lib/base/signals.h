/* Sets of signals, given as lists of numbers that end with 0. */
#pragma once

#include <signal.h>

/* Blocks them, and returns their set. */
static inline sigset_t signals_block(const int *numbers) {
    sigset_t set;

    sigemptyset(&set);
    for (; *numbers; numbers++)
        sigaddset(&set, *numbers);
    sigprocmask(SIG_BLOCK, &set, NULL);
    return set;
}

/* Has `handler` run once for each that would end the process. It can then raise it again. */
static inline void signals_precede(const int *numbers, void (*handler)(int number)) {
    const struct sigaction action = {.sa_handler = handler, .sa_flags = SA_RESETHAND};

    for (struct sigaction before; *numbers; numbers++)
        if (sigaction(*numbers, NULL, &before) == 0 && before.sa_handler == SIG_DFL)
            sigaction(*numbers, &action, NULL);
}
