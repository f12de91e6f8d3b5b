/*
 * A process image's executable mappings, versioned by time. The kernel reports no munmap, so a
 * mapping lasts until another takes its place. A file is opened only when a stack reaches it.
 */
#pragma once

#include "bpf/unwind_state.h"
#include "daemon/codemap/span.h"
#include "daemon/process/module.h"
#include "daemon/process/procfs.h"

struct mapped_file;

struct mapping {
    struct span span;
    uint64_t offset;
    struct mapped_file *file; /* NULL for anonymous memory */
};

/* All zeros is an empty space. */
struct space {
    struct span_map mappings;
    struct mapped_file *last_file;
    bool reports_allocations; /* it has mapped libjitprof's mark of that, or has an agent */
    bool known;               /* nothing is missing */
};

/* What is at a mapping. The last two members are for UNWIND_PLACE_NATIVE. */
struct placement {
    enum unwind_place place;
    struct module *module;
    uint64_t bias; /* an address, less this, is the ELF address */
};

void space_clear(struct space *space);

/* Fills the gaps of `to` with what `from` had by `time`. */
void space_copy(struct space *to, const struct space *from, uint64_t time);

/* Whether a binary has to be opened again, as one that was evicted or refused does. */
bool space_has_evicted(const struct space *space);

/* Adds what was mapped at `time`. Returns whether anything changed. */
bool space_add(struct space *space, const struct procfs_mapping *mapped, uint64_t time);

/* Adds what /proc showed at `time`, except where something newer is known. */
bool space_add_seen(struct space *space, const struct procfs_mapping *mapped, uint64_t time);

static inline struct mapping *space_find(const struct space *space, uint64_t address,
                                         uint64_t time) {
    return span_map_find(&space->mappings, address, address + 1, time);
}

/* As span_map_prune(). */
bool space_prune(struct space *space, uint64_t since);

/* With a `target`, a pending file starts to load. */
struct placement mapping_place(struct mapping *mapping, const struct target *target);
const char *mapping_path(const struct mapping *mapping);
uint64_t mapping_inode(const struct mapping *mapping);

/* Has the monitor open the mapping's file, with mapping_path(). */
struct request mapping_request(const struct mapping *mapping, enum request_kind kind,
                               const struct target *target);

/*
 * The bias that leads to the data of a binary that has been placed. V8 maps a copy of its builtins
 * elsewhere, so it is that of the binary's largest mapping.
 */
uint64_t space_main_bias(const struct space *space, const struct mapping *placed);
