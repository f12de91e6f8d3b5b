/* Finds, once and in jobs, the ledgers of processes that are older than the daemon. */
#pragma once

#include "daemon/process/procfs.h"

bool search_is_ledger(const char *path);

/*
 * Looks in the cgroup `scope`, or everywhere if that is NULL. `found` is called on the loop for
 * each mapping of a ledger, with when it was looked for, and then `done`.
 */
void search_start(const char *scope,
                  void (*found)(pid_t pid, uid_t uid, const struct procfs_mapping *mapped,
                                uint64_t time),
                  void (*done)(void));
