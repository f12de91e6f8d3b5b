/* `jitprof-ctl dump`. */
#pragma once

#include <glib.h>

/* Parses its options, which follow argv[0], and returns an exit status. */
int dump_run(GOptionContext *context, int argc, char **argv);
