/* SPDX-License-Identifier: MIT */
/*
 * The switches: one word in a registry's header, and the only one that the daemon writes. Its low
 * bits are those of enum jitprof_switch. The rest is when they lapse, so that a daemon that is
 * killed leaves nothing on. The daemon and jitprof-run share this file.
 */
#pragma once

#include <jitprof/collector.h>

#include "lib/base/clock.h"

#define SWITCHES_BITS UINT64_C(0xffff)
#define SWITCHES_LEASE_NS (10 * NS_PER_S)

/*
 * "SWITCHES:PID". A process cannot wait for the daemon to find it, so it starts with a lease of
 * these, if that jitprof-run is still there.
 */
#define SWITCHES_VARIABLE "JITPROF_SWITCHES"

static inline uint64_t switches_word(unsigned switches, uint64_t now) {
    return ((now + SWITCHES_LEASE_NS) & ~SWITCHES_BITS) | (switches & SWITCHES_BITS);
}
