/*
 * The whole collector, runtimes and all, compiled for the host. It walks a thread that is on no
 * CPU through the process's memory, by the tables that have been published. It blocks, and runs in
 * a job. The memory is hostile, but the kernel's verifier has passed the same source.
 */
#pragma once

#include "daemon/sampler/sampler.h"

struct remote;

/* Takes over `memory`, a /proc/PID/mem. NULL if there is no address space left. */
struct remote *remote_new(int memory);
void remote_free(struct remote *remote);

/*
 * The sample that the collector would take, or NULL if the tables changed meanwhile. It is only
 * true if the thread has not moved since `peek`, and that came before remote_forget().
 */
struct taken *remote_take(struct remote *remote, const struct collector_peek *peek);

/* Walks share what they have read of the memory, until this. */
void remote_forget(struct remote *remote);

typedef struct remote Remote;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Remote, remote_free)
