/*
 * Which of a command's processes generated code, sampled or not, so that jitprof-run can remove the
 * files that they named it in. A process passes its roster on through fork and exec.
 */
#pragma once

#include <jansson.h>

#include "daemon/process/process.h"

/* Starts one at `root`, charged to `uid`. It lasts until roster_end(), which accepts any id. */
void roster_start(uint64_t id, uid_t uid, struct process *root);
void roster_end(uint64_t id);

/* Takes note of a new mapping, or with NULL of the process's runtime or end. */
void roster_note(const struct process *process, const struct procfs_mapping *mapped);

/* Removes the next few entries, and returns them as the reply to a "roster" request. */
json_t *roster_take(uint64_t id);
