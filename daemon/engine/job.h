/*
 * Work that may block, kept off the event loop: anything that reads what a target controls.
 *
 * `run` is called on a pool thread and touches only its own data. `done`, if any, is called
 * afterwards on the loop, and frees it.
 */
#pragma once

#include <stdbool.h>
#include <systemd/sd-event.h>

#define JOB_THREADS_MAX 256

typedef void job_fn(void *data);

int job_start_pool(sd_event *loop);

/* `progress` is called on the loop after one or more jobs are done. */
void job_on_progress(void (*progress)(void));

void job_submit(job_fn *run, job_fn *done, void *data);

/* For work on a user's files or memory. It may wait its turn behind that user's other jobs. */
void job_submit_for(uid_t uid, job_fn *run, job_fn *done, void *data);

/* Closes a descriptor, and sets it to -1. A user's socket or filesystem can make that block too. */
void job_close(uid_t uid, int *fd);

/* The same for one that was kept under a quota. Many may go at once, so these are not counted. */
void job_release(uid_t uid, int *fd);

/* If not, so many wait to be closed that no more may be taken from that user. */
bool job_can_close(uid_t uid);

/* Whether a job of that user's has been running for longer than that. */
bool job_has_outlasted(uid_t uid, uint64_t duration_ns);
