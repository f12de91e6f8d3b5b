/* What the daemon and the probes on garbage collectors exchange. */
#pragma once

#include "bpf/collector.h"

#define GC_PROCESSES_MAX 1024
#define GC_PHASES_MAX 16
#define GC_TEXT_SIZE 48
#define GC_UNKNOWN UINT64_MAX

/* As the kind of a sample: it has no stack, and the rest of a struct gc_event follows. */
#define GC_EVENT_KIND 0xff

/* What it means when a thread passes a probe. */
enum gc_role {
    GC_BEGIN,
    GC_END,
    GC_END_DART,  /* the operand is the VM's statistics, with the kind and the sizes */
    GC_NAME,      /* only that, of the open collection */
    GC_PHASE,     /* one begins, and ends the one before */
    GC_PHASE_IN,  /* one begins, perhaps inside another */
    GC_PHASE_OUT, /* the innermost ends */
    GC_BEFORE,    /* the operand is the heap's size */
    GC_AFTER,
    GC_SUMMARY, /* the same: before, unless the second argument is set */
    GC_ASKING,  /* this thread is about to wait for another to collect, if the operand is set */
    GC_ASKED,   /* and has done so */
};

enum gc_flag {
    GC_NAMED = 1 << 0,      /* the point has names, and the operand picks one */
    GC_TEXT = 1 << 1,       /* the operand points to the name */
    GC_CONCURRENT = 1 << 2, /* it begins work that the program does not wait for */
    GC_BY_PROXY = 1 << 3,   /* it begins on a thread that did not set it off */
    GC_IN_FRAME = 1 << 4,   /* the entry or an exit of a function that may be entered again */
    GC_MEMORY = 1 << 5,     /* the operand lies at the register plus the offset */
};

/* All zeros is the number 0. */
struct gc_operand {
    uint8_t reg;  /* its DWARF number */
    uint8_t size; /* in bytes */
    int16_t offset;
};

/* A probe's cookie. */
struct gc_site {
    uint8_t runtime; /* its row in the daemon's table */
    uint8_t point;   /* among that runtime's */
    uint8_t role;
    uint8_t flags;
    struct gc_operand operand;
};

/* By pid. The probes in a process do nothing until it has one. */
struct gc_process {
    uint64_t since;
    uint64_t lost;
    uint64_t unclaimed_ns; /* of pauses by proxy, since a thread last asked for one */
    uint64_t paused_until;
};

/* The text, unless that is empty; else one of a point's names. */
struct gc_name {
    uint8_t runtime;
    uint8_t point;
    uint8_t choice;
    uint8_t reserved[5];
    char text[GC_TEXT_SIZE];
};

struct gc_event_phase {
    uint64_t start;
    uint64_t end; /* 0 if it lasts until the next, or the end of all */
    struct gc_name name;
};

/* The sample's time is the end. The ring has only the phases in use. */
struct gc_event {
    struct collector_sample sample;
    uint64_t start;
    uint64_t before, after;
    struct gc_name name;
    uint32_t flags; /* of the site that began it */
    uint32_t n_phases;
    struct gc_event_phase phases[GC_PHASES_MAX];
};
