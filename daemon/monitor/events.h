/* The two perf events of each CPU. The kernel ends them for good when their CPU goes offline. */
#pragma once

#include <unistd.h>

#include "daemon/monitor/grant.h"

#define EVENTS_RING_SIZE ((size_t)getpagesize() + GRANT_SIDEBAND_SIZE)

/*
 * Ticks are to run `program`, which is borrowed. Events watch `cgroup`, which is taken over; or if
 * that is -1, `pid` and its descendants; or if that is 0, everyone.
 */
void events_init(int program, int cgroup, pid_t pid);

/* Each returns a descriptor, -ENODEV if the CPU is offline, or another -errno. */
int events_open_ticks(int cpu);
int events_open_sideband(int cpu);

/* The rest need no rights. This one returns NULL and sets errno if it fails. */
void *events_map_ring(int sideband);

/* A number that changes each time that the CPU comes online, and is 0 while it is offline. */
uint64_t cpu_spell(int cpu);
