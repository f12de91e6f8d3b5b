/* The daemon's settings: defaults, then the config file, then options, then `jitprof-ctl set`. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

struct config {
    char *session_dir; /* or NULL */
    char *cgroup;      /* or NULL */
    pid_t pid;         /* a private daemon samples only this process and its descendants */
    uint64_t frequency;
    uint64_t depth;
    uint64_t store_size;
};

/* Reads the command line and the config file. Logs what is wrong, and returns an exit status. */
int config_load(struct config *config, int argc, char **argv);

/* Sets one of the numbers. Returns NULL, or a new sentence that says what is wrong. */
char *config_set(struct config *config, const char *key, const char *value);
