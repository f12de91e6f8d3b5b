/*
 * Collectors that report for themselves, through libjitprof or the socket: keeps their switches as
 * their recordings want them, and stores what those recordings asked for. Records are hostile.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

struct process;

/* Bits of recordings that want something of a collector. */
struct reported {
    uint64_t present; /* those that the process is in */
    uint64_t unread;  /* and those that it has left since its registry was last read */
    uint64_t next_notice;
};

/* Looks up which recordings the process is in, and has its registry read and switched for them. */
void reported_review(struct process *process);

/* Does so for every process that needs it. Returns when to call it again. */
uint64_t reported_tick(uint64_t now);

/* The enum jitprof_switch bits that should be on. */
unsigned reported_switches(const struct reported *reported);

/* Takes a record that wire_is_report() knows. Returns NULL, or a sentence for its sender. */
const char *reported_take(struct process *process, const void *record, size_t size);

/* Some of the process's records were never read. */
void reported_missed(struct process *process);
