/*
 * Finds the DWARF entries that describe an address. Only the units that are asked
 * about are read. It runs in the sandbox, so nothing is ever freed.
 */
#pragma once

#include <elfutils/libdw.h>

#include "client/native/native.h"

struct units;

/* What is known of one address. */
struct finding {
    Dwarf_Die *unit;
    bool has_line; /* the unit's line table is to be believed there */
    size_t depth;
    Dwarf_Die entries[NATIVE_DEPTH_MAX]; /* a function, then the calls that are inlined in it */
};

/* Addresses from `start` up to `end`. */
struct extent {
    uint64_t start, end;
};

struct units *units_new(Dwarf *dwarf);

/* Adds to `extents` what the units cover, in rising order, as at most `most` that are apart. */
void units_list_extents(const struct units *units, GArray *extents, size_t most);

bool units_find(struct units *units, uint64_t address, struct finding *finding);

/* The entry that all inlined and other copies of a function lead back to. */
Dwarf_Die units_origin(Dwarf_Die *entry);

/* The addresses at which copies of that function begin, in the units that have been read. */
const GSList *units_copies_of(const struct units *units, const Dwarf_Die *origin);
