/* Finds cgroups (v2) by name. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Whether `name`, as /proc/PID/cgroup spells it, can be shown to be the cgroup with this id. */
bool cgroup_has_id(const char *name, uint64_t id);

/*
 * `path` is a directory in the cgroup2 filesystem, or a path below its mount as /proc/PID/cgroup
 * spells them. Returns a descriptor or -errno, and a new string with the second spelling.
 */
int cgroup_open(const char *path, char **name);
