/* SPDX-License-Identifier: MIT */
#include "agents/libjitprof/switches.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>

#include "agents/libjitprof/registry.h"

#define DECIMAL 10

/* The hint until this process has a word of its own: it sends every question to the call. */
static const uint64_t unknown = UINT64_MAX;

const uint64_t *jitprof_switch_hint = &unknown;

/* The parent's word at the fork, if it had one. */
static const uint64_t *inherited;
static uint64_t word_at_fork;

static uint64_t word_from_environment(void) {
    char *text = secure_getenv(SWITCHES_VARIABLE);

    if (!text)
        return 0;
    unsigned switches = (unsigned)strtoul(text, &text, DECIMAL);
    pid_t launcher = *text == ':' ? (pid_t)strtol(text + 1, NULL, DECIMAL) : 0;
    if (launcher <= 0 || (kill(launcher, 0) < 0 && errno == ESRCH))
        return 0;
    return switches_word(switches, clock_now());
}

/* A child that was made without fork()'s handlers still has its parent's word as its hint. */
static void adopt_word(void *word) {
    const uint64_t *hint = shared_load(&jitprof_switch_hint);
    const uint64_t *source = hint == &unknown ? inherited : hint;
    uint64_t unwritten = 0;

    shared_replace((uint64_t *)word, &unwritten,
                   source ? shared_load(source) : word_from_environment());
    shared_store(&jitprof_switch_hint, word);
}

unsigned jitprof_switches(void) {
    int error;
    struct registry *registry = registry_get(&error);

    if (!registry)
        return 0;
    uint64_t *own = &registry->header->switches;
    if (shared_load(&jitprof_switch_hint) != own)
        registry_undisturbed(adopt_word, own);

    uint64_t word = shared_load(own);
    if (!(word & SWITCHES_BITS) || clock_now() < word)
        return (unsigned)(word & SWITCHES_BITS);
    shared_replace(own, &word, word & ~SWITCHES_BITS);
    return 0;
}

static void leave_parents_word(void) {
    if (jitprof_switch_hint == &unknown)
        return;
    word_at_fork = shared_load(jitprof_switch_hint);
    inherited = &word_at_fork;
    jitprof_switch_hint = &unknown;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, leave_parents_word);
}
