/* SPDX-License-Identifier: MIT */
/*
 * The ledger: a memfd that holds a process's block counters. A daemon that has it open can read
 * them after any kind of death, and never writes to it. This is its layout, which the daemon
 * shares.
 *
 * After the header come two areas: tallies, which are kept dense, and their descriptions. Both are
 * cut into cells of LEDGER_UNIT << order bytes, known by their offset in the file in units. A cell
 * keeps its size for good, and is not used again until LEDGER_QUARANTINE_NS after it was freed.
 * A reader walks the tallies by their sizes, and steps over a unit that lacks its seal.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define LEDGER_MEMFD_NAME "jitprof-counters"
#define LEDGER_MAGIC UINT64_C(0x013147444c50544a) /* "JTPLDG1" and the layout's version */
#define LEDGER_SIZE_MAX (UINT64_C(1) << 30)
#define LEDGER_TALLY_SHARE 4 /* tallies end at this fraction of the file */
#define LEDGER_UNIT UINT64_C(128)
#define LEDGER_ORDERS 16
#define LEDGER_FIRST_TALLY 288 /* the units before it are the header's */
#define LEDGER_LOG_SIZE 4096
#define LEDGER_QUARANTINE_NS UINT64_C(10000000000)
#define LEDGER_COMM_SIZE 16

struct ledger_header {
    uint64_t magic;
    uint64_t created;
    char comm[LEDGER_COMM_SIZE];
    uint32_t tallies_end; /* in units */
    uint32_t guarded;     /* its own user may not look into it */
    uint64_t n_freed;
};

/* The log follows the header, and has one of these for each of the last tallies to be freed. */
static inline uint64_t ledger_log_entry(uint64_t n_freed_before, uint32_t unit) {
    return (n_freed_before + 1) << 32 | unit;
}

struct ledger_cell {
    uint32_t next; /* in a list of free ones */
    uint32_t order;
};

/* Then `n_blocks` counters, and as many values that they had when the process last zeroed them. */
struct ledger_tally {
    struct ledger_cell cell;
    uint32_t seal;
    uint32_t n_blocks;
    uint64_t serial; /* 0 while it is being made */
    uint64_t born;
    uint64_t zeroed; /* a time like `born`, or 0 */
    uint64_t freed;  /* likewise */
    uint64_t freed_serial;
    uint32_t description; /* or 0 */
    uint16_t revision;    /* of the description */
    uint16_t inherited;   /* it is of no interest until it has counted in this process */
    uint64_t counters[];
};

static inline uint32_t ledger_seal(uint32_t unit) {
    return unit ^ UINT32_C(0xa55a0ff0);
}

static inline uint64_t ledger_tally_size(uint64_t n_blocks) {
    return sizeof(struct ledger_tally) + 2 * n_blocks * sizeof(uint64_t);
}

static inline bool ledger_is_tally(const struct ledger_tally *tally, uint32_t unit) {
    return tally->seal == ledger_seal(unit) && tally->cell.order < LEDGER_ORDERS &&
           ledger_tally_size(tally->n_blocks) <= LEDGER_UNIT << tally->cell.order;
}

struct ledger_block {
    uint32_t id, offset, size, n_successors;
};

/*
 * Then the blocks, all their successors, and five strings with their NULs: the name, script,
 * variant, schedule and listing.
 */
struct ledger_description {
    struct ledger_cell cell;
    uint32_t size; /* of what follows this structure */
    uint32_t tier;
    uint64_t address;
    uint32_t line, column;
    uint32_t n_blocks; /* the tally's, or 0 */
    uint32_t n_successors;
};

_Static_assert(sizeof(struct ledger_header) + LEDGER_LOG_SIZE * sizeof(uint64_t) <=
                   LEDGER_FIRST_TALLY * LEDGER_UNIT,
               "the log runs into the tallies");
