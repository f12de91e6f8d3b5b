/* Learns from /proc what the kernel's records did not say, as of a process older than the daemon.
 */
#pragma once

#include "daemon/process/process.h"

/*
 * These two block. The first fills in `target` for its pid, which may be a thread's, and returns
 * false if there is no such process. The second returns a new string, or NULL.
 */
bool inspect_identity(struct target *target, char comm[COLLECTOR_COMM_SIZE]);
char *inspect_cgroup(const struct target *target);

/* Blocks. Appends up to `limit` of its thread ids (pid_t), and returns how many it has in all. */
size_t inspect_threads(const struct target *target, GArray *tids, size_t limit);

/* Whether its mappings and cgroup are as well known as they will be. If not, it starts a job. */
bool inspect_is_ready(struct process *process, uint64_t cgroup_id);

/* A sample was in code that we know nothing of. Returns whether it is worth waiting to look again.
 */
bool inspect_again(struct process *process, uint64_t sample_time);
