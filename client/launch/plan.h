/* How to start a command so that the runtimes in it name their code. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "client/launch/switches.h"

struct plan {
    char **argv;
    char **environment;
    GPtrArray *switched; /* of struct launch: their files are ours to remove */
    uint64_t made;       /* wall time */
    GPtrArray *remarks;  /* sentences: why a runtime that the command names gets no switch */
};

/* Never fails: a switch that cannot be prepared is left out. */
struct plan *plan_new(char **command);
void plan_free(struct plan *plan);
