/*
 * Where a runtime's collector can be probed. Each runtime lists its points beside its other files,
 * and the worker finds them in a binary. No point is a return probe: those rewrite the stack.
 */
#pragma once

#include <stdbool.h>

#include "bpf/gc_layout.h"

#define GC_PROBES_MAX 32
#define GC_NAMES_MAX 5

enum gc_where {
    GC_AT_ENTRY,
    GC_AT_EXITS,
    GC_AFTER_CALLS, /* of `callee` */
    GC_AT_USDT,     /* its operand is the probe's first argument */
};

/* A list ends with one that has no symbol. */
struct gc_point {
    const char *symbol; /* a mangled one may stop before its parameters */
    enum gc_role role;
    enum gc_where where;
    struct gc_operand operand;
    unsigned flags;
    const char *names[GC_NAMES_MAX]; /* by operand; a collection that ends with none was not one */
    const char *callee;
    bool optional;
    uint8_t plan;               /* the first plan, from 0, that a binary has all of is used */
    const char *since, *before; /* the versions that it is for, or NULL */
};

#define GC_REGISTER(name, bytes) .operand = {ARCH_REGISTER_##name, (bytes)}

/* What the worker found. The daemon does not trust it: a wrong probe harms its own process. */
struct gc_probes {
    uint32_t count;
    struct gc_probe {
        uint64_t offset; /* in the file, like the next */
        uint64_t semaphore;
        struct gc_site site;
    } probes[GC_PROBES_MAX];
};
