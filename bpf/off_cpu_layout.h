/* What the collector and the daemon exchange about blocked threads. */
#pragma once

#include <stdint.h>

#define OFF_CPU_WAITS_MAX 16384

struct off_cpu_control {
    uint64_t over_limit; /* waits for which the map had no room */
    uint64_t sweeps;     /* how often the daemon has looked at the map */
    /* CPUs race for these. That can only change the odds, which each wait carries with it. */
    uint32_t window;
    uint32_t walks; /* in that window */
    uint32_t quota; /* of waits that a place may have with all of them drawn */
};

/* A thread's latest wait, by its tid. The daemon removes the entry once the thread has gone. */
struct off_cpu_wait {
    uint64_t since;  /* 0 once it is over */
    uint64_t sweep;  /* the daemon hears of its end if it was drawn, or may have been seen since */
    uint64_t cgroup; /* which was found to be in the daemon's scope */
    uint32_t pid;
    uint32_t uid;
    uint32_t odds; /* it was to be sampled once in so many; 0 if it began before the recording */
    uint32_t
        drawn; /* and it was: a sample at `since` is in the ring, with the odds as its weight */
};

/* A record in the ring, which its size tells from a sample. */
struct off_cpu_wakeup {
    uint64_t since;
    uint64_t until;
    uint64_t tid;
};
