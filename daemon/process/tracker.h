/* Knows which image each pid was at any recent time. It owns them; what it returns is borrowed. */
#pragma once

#include "daemon/process/process.h"

/* The image that `pid` was at `time`, made if need be. NULL if there are too many. */
struct process *tracker_get(pid_t pid, uint64_t time);

/* Its present image, or NULL. */
struct process *tracker_find(pid_t pid);

/* The image that a sample is from, brought up to date with what the sample says. */
struct process *tracker_get_sampled(const struct collector_sample *sample);

/* What the kernel reports, in order of time. */
void tracker_fork(pid_t parent, pid_t child, uint64_t time);
void tracker_exec(pid_t pid, uint64_t time);
void tracker_map(pid_t pid, const struct procfs_mapping *mapped, uint64_t time);
void tracker_exit(pid_t pid);
void tracker_lose_track(void);

/* `visit` may not add or remove images. */
void tracker_each(void (*visit)(struct process *process));

/* Notices who has gone, and drops each ended image for which `is_done` says so. */
void tracker_sweep(uint64_t now, bool (*is_done)(struct process *process));
