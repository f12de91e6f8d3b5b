/*
 * Finds the DWARF entries and the line that describe an address. Only the units that are asked
 * about are read. It runs in the sandbox, so nothing is ever freed.
 */
#pragma once

#include <elfutils/libdw.h>

#include "client/native/native.h"

struct units;

/* What is known of one address. */
struct finding {
    Dwarf_Die *unit;
    Dwarf_Line *line; /* or NULL */
    size_t depth;
    Dwarf_Die entries[NATIVE_DEPTH_MAX]; /* a function, then the calls that are inlined in it */
    bool is_cut;                         /* more are inlined there */
};

struct units *units_new(Dwarf *dwarf);
bool units_find(struct units *units, uint64_t address, struct finding *finding);

/* The entry that all inlined and other copies of a function lead back to. */
Dwarf_Die units_origin(Dwarf_Die *entry);

/* Where a copy of that function begins, if a unit that has been read has one; otherwise 0. */
uint64_t units_copy_of(const struct units *units, const Dwarf_Die *origin);
