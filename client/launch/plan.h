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
    GPtrArray *engines;  /* the paths of the runtime that the command is, if it is one */
};

/* Never fails: a switch that cannot be prepared is left out. */
struct plan *plan_new(char **command, unsigned kinds);

/*
 * Maps the engines, so that a child has them before its exec. The daemon then loads them before the
 * command starts, and its first moments have names and whole stacks too.
 */
void plan_show_engines(const struct plan *plan);

void plan_free(struct plan *plan);
