/*
 * The collector's optional programs. Each is in the kernel while a recording of its kind is live or
 * is being prepared, and one for a tracepoint runs for all of that time. All calls are for the
 * loop.
 */
#pragma once

enum program {
    PROGRAM_COLLECTIONS,
    PROGRAM_ALLOC_PROBES,
    PROGRAM_ALLOC_REPORTS,
    PROGRAM_WAKEUPS,
    PROGRAM_SWITCHES,
    PROGRAM_COUNT,
};

/*
 * Loads those that a recording of `kinds` is going to need, and keeps them. The release must come
 * after `loaded`, which may be called at once, and is called even if a load fails.
 */
void program_hold(unsigned kinds, void (*loaded)(void *context), void *context);
void program_release(unsigned kinds);

/* Call when a recording has ended. Probes that use a program keep it in the kernel. */
void program_review(void);

/* A borrowed descriptor, or -errno. */
int program_get(enum program which);
