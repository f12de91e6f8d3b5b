/*
 * Loads and links the collector's optional programs, whose sections start with "?", when the engine
 * asks. Each call is safe on any thread and returns a descriptor or -errno. The monitor keeps none,
 * so a program or a probe lasts only until the engine closes it or ends.
 */
#pragma once

#include "daemon/monitor/request.h"

struct collector_bpf;

/* Takes over the running collector, whose maps the programs share. */
void programs_init(struct collector_bpf *running);

int programs_load(const char *name);

/* These borrow the descriptors. */
int programs_link_tracepoint(int program);
int programs_link_uprobe(int program, pid_t pid, int file, struct uprobe uprobe);
