/* The daemon's half of lib/runtime/table.def: how each runtime is recognised and read. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stddef.h>

#include "bpf/runtime/note.h"
#include "daemon/gc/point.h"
#include "daemon/reader/memory.h"
#include "daemon/runtime/grammar.h"
#include "lib/base/cursor.h"

/* A binary's symbols, as the worker lends them to recognise a runtime by its contents. */
struct runtime_probe {
    /* Whether the binary defines `symbol`. Copies its first `size` bytes, which may be 0. */
    bool (*read)(const struct runtime_probe *probe, const char *symbol, void *data, size_t size);
    /* The string that the pointer variable `symbol` points to, or NULL. */
    const char *(*string)(const struct runtime_probe *probe, const char *symbol);
    /* The ELF address of `symbol`, or 0. */
    uint64_t (*address)(const struct runtime_probe *probe, const char *symbol);
    /* What follows `prefix` in the first string of .data that has it, or NULL. */
    const char *(*stamp)(const struct runtime_probe *probe, const char *prefix);
    /* The bytes of a section, which may be none, and its ELF address. */
    struct cursor (*section)(const struct runtime_probe *probe, const char *name,
                             uint64_t *address);
    /* The ELF address of the first relocated pointer to the string `text`, or 0. */
    uint64_t (*pointer_to)(const struct runtime_probe *probe, const char *text);
};

/* What a reader learns from the binary, in a structure of its own. The daemon distrusts it. */
struct runtime_facts {
    uint64_t words[128];
};

struct census_range {
    uint64_t start, end;
};

/* A process whose heap is to be counted. Borrows everything. */
struct census_order {
    const struct runtime_facts *facts;
    uint64_t bias;
    int memory;
    const struct census_range *ranges; /* its anonymous, writable mappings */
    size_t n_ranges;
};

/* How to read a runtime from outside. Its other half is in bpf/runtime. */
struct runtime_reader {
    enum runtime_id id;
    /* In the worker, once for each binary. `facts` starts as zeros. */
    void (*survey)(const struct runtime_probe *probe, struct runtime_facts *facts);
    /*
     * The rest run in jobs, one at a time for each process. This one checks the layout against the
     * live process, where an ELF address lies `bias` higher. It returns 0 and sets `layout` and
     * *own; or -EAGAIN if the runtime is still starting or its memory cannot be read; or -ENOTSUP
     * and a constant clause that says why this build is not understood.
     */
    int (*open)(const struct runtime_facts *facts, uint64_t bias, struct memory *memory,
                struct runtime_layout *layout, void **own, const char **problem);
    /* The code that `note` stands for, or NULL unless what it points to surely still is that. */
    struct code *(*read)(void *own, struct memory *memory, const struct runtime_note *note);
    void (*free)(void *own);
    /* Drops what it has cached, down to `limit`, and returns the bytes left. May be NULL. */
    size_t (*shrink)(void *own, size_t limit);
    /* Whether a note's code still starts at `start`. If NULL, the code is read again to see. */
    bool (*still_has)(void *own, struct memory *memory, const struct runtime_note *note,
                      uint64_t start);
    /*
     * Bits of a note's detail. When a key first has one, it is read again for its remarks. Code
     * that is partial does not answer such a note, and is replaced.
     */
    uint32_t marks;
    /* How far above a mapping of its generated code the next one is likely to appear. */
    uint32_t code_growth;
    /* Whether an address is in an interpreter that has no symbols. On the loop. May be NULL. */
    bool (*interprets)(const struct runtime_layout *layout, uint64_t address);
    /* The name of the generated code at an address (g_free), or NULL. May be NULL. */
    char *(*name_at)(void *own, struct memory *memory, uint64_t address);
    /*
     * Notes for the compiled code that there is, if the runtime's jitdump says less of an owner
     * than its reader does. Returns how many, up to `limit`. May be NULL.
     */
    size_t (*list)(void *own, struct memory *memory, struct runtime_note *notes, size_t limit);
    /*
     * The next two run in jobs of their own, beside the others, and may be NULL. This one returns a
     * floating census (lib/profile/census.h), or NULL and a constant clause that says why not.
     */
    GVariant *(*census)(const struct census_order *order, const char **problem);
    /* For a JVM, which the client asks instead: such a clause if it must not, else NULL. */
    const char *(*attach_obstacle)(const struct census_order *order);
};

struct runtime {
    const char *name;
    const char *marker;      /* a symbol that only this runtime defines, or such a section */
    const char *marker_text; /* if others do too, what its .rodata also holds */
    /* A sentence with the exact switch that makes it name its code. */
    const char *hint;
    /* Writes the version, if the binary tells. May be NULL. */
    void (*version)(const struct runtime_probe *probe, char *version, size_t size);
    /* Fills in owner and tier, if `name` is in its grammar. May be NULL. */
    bool (*parse_name)(const char *name, size_t length, struct code *code);
    struct grammar_rule grammar[GRAMMAR_RULES_MAX]; /* the same, as patterns */
    /*
     * A table for `size` bytes of code whose frame pointer misleads, or NULL. `code` is as much of
     * its start as a jitdump shows, and nothing for a perf map. May be NULL.
     */
    GBytes *(*derive_unwind)(const struct code *described, struct cursor code, uint64_t size);
    const struct runtime_reader *reader; /* may be NULL */
    const struct gc_point *gc_points;    /* may be NULL */
    /* How the symbols start whose frames run interpreted functions. May be NULL. */
    const char *interpreter;
    /* It interprets, so its functions are missing even where no frame is unnamed. */
    bool hides_functions;
    /* All of its code keeps a frame pointer, which is safer than a rule from a buffered dump. */
    bool frame_pointers;
    /* It never flushes its perf map, whose end has to be read from its memory. */
    bool buffers_map;
    /* It lists a function in pieces, and may write over the end of one without freeing the rest. */
    bool fragments;
    /* Processes that it forks go on sharing its generated code, and name that in its file. */
    bool shares_code;
    /* Only the lines in its jitdump tell a function's script, */
    bool scripts_in_lines;
    /* and the first of them is that of its definition. */
    bool lines_start_at_owner;
    /* The line addresses in its jitdump lie an ELF header too high. */
    bool lines_biased;
    /* Its jitdump has a column where the format has a discriminator. */
    bool lines_have_columns;
    /* Its jitdump gives baseline code lines by offset in the bytecode, not in the machine code. */
    bool baseline_lines_wrong;
};

extern const struct runtime *const runtimes[];
extern const size_t n_runtimes;

/*
 * Turns a name from a perf map or a jitdump into owner and tier. Returns the runtime whose grammar
 * it is in, or NULL, in which case the whole text is the owner's name.
 */
const struct runtime *runtime_parse_name(const char *name, size_t length, struct code *code);
