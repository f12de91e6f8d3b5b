/* A process that a command names: whose it is, and what can be found out about it. */
#pragma once

#include "daemon/process/process.h"
#include "daemon/server/command.h"

struct candidate {
    pid_t asked;
    struct target target; /* its pid is 0 if there is no such process */
    char comm[COLLECTOR_COMM_SIZE];
    char *cgroup;
    struct process *process;
};

void candidate_clear(struct candidate *candidate);

/* These block. After the second there is no such process if another has had its pid since. */
void candidate_identify(struct candidate *candidate);
void candidate_confirm(struct candidate *candidate);

/* Answers, and returns false, unless it is sampled here and is the caller's, or `anyones` is set.
 */
bool candidate_admit(struct candidate *candidate, struct connection *connection, bool anyones);

/* As backlog_introduce(). Returns false if there are too many processes. */
bool candidate_introduce(struct candidate *candidate, bool preloads);

/* The FOUND of lib/control/message.h, for one that has been introduced. */
json_t *candidate_describe(const struct candidate *candidate);
