/* Turns one sample into a named stack in the store. */
#pragma once

#include "daemon/process/process.h"
#include "daemon/sampler/sampler.h"

/* A profile outside the store, for samples that stand for no CPU time. */
struct aside {
    struct store_segment segment;
    size_t waiting; /* of its samples, in the backlog */
};

/*
 * Returns false if the sample should wait for a job that this has started, and be tried again. An
 * `overdue` sample waits for nothing: what is missing is stored as unknown.
 */
bool resolver_store(struct store *store, struct process *process, struct taken *taken,
                    bool overdue);

/* The id that the writer has for the process as it now is. */
uint32_t resolver_define_process(struct profile_writer *writer, const struct process *process);
