/* Finds the cgroup that --cgroup names. */
#pragma once

/*
 * `path` is a directory in the cgroup2 filesystem, or a path below its mount as /proc/PID/cgroup
 * spells them. Returns a descriptor or -errno, and a new string with the second spelling.
 */
int cgroup_open(const char *path, char **name);
