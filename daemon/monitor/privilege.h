/* Which process keeps which rights. Failures are logged. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

struct account {
    uid_t uid;
    gid_t gid;
};

int privilege_check(void);

/* Whom the engine runs as: the owner of `private_pid` if that is set, else a user of its own. */
struct account privilege_engine_account(pid_t private_pid);

/* Keeps only what it takes to open other users' files and, out of effect, to place probes. */
int privilege_drop_monitor(void);

/* Puts the latter in effect, or out of it, for the calling thread alone. */
void privilege_for_probes(bool raised);

int privilege_drop_engine(struct account account);
