/*
 * Describes addresses by a binary's DWARF and symbols. libdw is not made for hostile files, so this
 * runs in the sandbox, where nothing is ever freed.
 */
#pragma once

#include "client/native/file.h"
#include "client/native/unit.h"

/* Any of them may be NULL. */
struct debug_files {
    struct file *binary;
    struct file *debug;  /* a separate one */
    struct file *shared; /* made by dwz */
};

struct describer;

/* Returns NULL if there is DWARF, but libdw cannot read it. */
struct describer *describer_new(const struct debug_files *files, bool with_lines);

/* A new array of struct extent, outside which there are only symbols to go by. */
GArray *describer_extents(const struct describer *describer, size_t most);

/* Returns how many places it set, in the order of a struct native_chain. */
size_t describer_find(struct describer *describer, uint64_t address,
                      struct native_place places[NATIVE_DEPTH_MAX]);
