/* Gets wanted machine code from its announcement, its jitdump or the process's memory, in a job. */
#pragma once

struct process;

/*
 * Starts on all that the keeper wants, unless the process's reader is busy. What cannot be had
 * counts as fetched, and has no bytes.
 */
void fetch_start(struct process *process);
