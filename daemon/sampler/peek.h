/* Looks at one thread through the kernel, which does not disturb it. Safe on any thread. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "bpf/collector.h"

/* Returns a descriptor that stands for whichever thread has the id, or -errno. */
int peek_open(pid_t tid);

/* Returns 0, -ESRCH if there is no such thread, or another -errno. */
int peek_read(int thread, struct collector_peek *peek);

/* Describes a thread as it is now. False if it has gone, or is in the middle of exec or exit. */
bool peek_describe(pid_t tid, struct collector_sample *sample);
/* Whether the thread has been on no CPU from `before` until now. */
bool peek_is_unmoved(int thread, const struct collector_peek *before);

bool peek_is_blocked(uint32_t state);

/* A constant word for `state`. */
const char *peek_state_name(uint32_t state);

/* Reads an entry of one of the collector's maps. Returns whether there is one. */
bool peek_map(const char *name, const void *key, void *value);
