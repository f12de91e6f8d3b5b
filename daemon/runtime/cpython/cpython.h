/* CPython 3.11 to 3.15, read from outside. The collector's half is bpf/runtime/cpython.h. */
#pragma once

#include "bpf/runtime/cpython_layout.h"
#include "daemon/runtime/runtime.h"
#include "lib/base/cursor.h"

/* Addresses are the ELF file's, or 0 for a symbol that it lacks. */
struct cpython_facts {
    uint32_t version; /* as PY_VERSION_HEX */
    uint64_t runtime;
    uint64_t evaluator;
    uint64_t code_type;
    uint64_t string_type;
    uint64_t bytes_type;
    uint64_t frame_type;
};

_Static_assert(sizeof(struct cpython_facts) <= sizeof(struct runtime_facts), "too large");

void cpython_read_version(const struct runtime_probe *probe, char *version, size_t size);
extern const struct runtime_reader cpython_reader;

/* Works out the layout and checks it against the process. Returns as a reader's open() does. */
int cpython_find_layout(const struct cpython_facts *facts, uint64_t bias, struct memory *memory,
                        struct cpython_layout *layout, const char **problem);

/* As a reader's read(). */
struct code *cpython_read_code(const struct cpython_layout *layout, struct memory *memory,
                               const struct runtime_note *note);

/*
 * Sets the lines of `code`, by unit of bytecode, from an untrusted co_linetable. One that is
 * damaged gives the lines before the damage. Returns the first column that it has, from 1, or 0 for
 * none.
 */
uint32_t cpython_decode_lines(struct cursor table, struct code *code);

extern const struct gc_point cpython_gc_points[];
