/*
 * What a ledger's counters stood at when a user zeroed them. Subtracting it writes nothing into the
 * target, and cannot lose a race with an increment. They are kept in a file in the store's
 * directory, which only the daemon writes, so that a restart does not bring the old counts back.
 */
#pragma once

#include <glib.h>

#include "agents/libjitprof/ledger_layout.h"

#define BASELINES_DIRECTORY "zeroed"

struct baseline {
    uint32_t unit;
    uint32_t n_blocks;
    uint64_t serial;
    uint64_t zeroed; /* as the tally had it: once the process zeroes it again, this is void */
    uint64_t time;
    uint64_t hides; /* not 0 if the tally is left out until it counts again */
    uint64_t counts[];
};

/* All zeros is none. */
struct baselines {
    GHashTable *by_unit;
    uint64_t bytes;
};

void baselines_clear(struct baselines *baselines);
void baselines_set(struct baselines *baselines, uint32_t unit, const struct ledger_tally *tally,
                   bool hides);

/* The one that holds for a tally, or NULL. */
const struct baseline *baselines_find(const struct baselines *baselines, uint32_t unit,
                                      const struct ledger_tally *tally);

/* `name` starts with the ledger's inode in decimal. Saving returns 0 or -errno. */
void baselines_load(struct baselines *baselines, int store, const char *name);
int baselines_save(const struct baselines *baselines, int store, const char *name);
void baselines_remove(int store, const char *name);

/* Removes the files of ledgers that went while no daemon was running. */
void baselines_sweep(int store, bool (*is_held)(uint64_t inode));
