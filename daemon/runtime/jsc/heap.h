/*
 * JavaScriptCore's cells, strings and tables in a live process, which is hostile. Much of what is
 * read here is a guess at a pointer, so a read that fails gives zero and spoils no later one.
 */
#pragma once

#include <glib.h>

#include "bpf/runtime/jsc_layout.h"
#include "daemon/reader/memory.h"

#define JSC_FUNCTION JSC_INLINE

typedef struct memory jsc_memory;

bool jsc_read(struct memory *memory, uint64_t address, void *data, size_t size);
uint64_t jsc_peek(struct memory *memory, uint64_t address, size_t size);

#include "bpf/runtime/jsc_block.h"

/* All zeros but the memory is a heap of which nothing is known yet. */
struct jsc_heap {
    struct memory *memory;
    uint64_t structures; /* a cell's structure lies at this plus its id */
    uint32_t class_info; /* in a structure */
};

/* Whether the C++ class that a ClassInfo describes has a name that matches a glob. */
bool jsc_class_matches(struct memory *memory, uint64_t class_info, const char *pattern);

/* The same for the class of what may be a cell. */
bool jsc_is_a(const struct jsc_heap *heap, uint64_t cell, const char *pattern);

/* The length of what may be a StringImpl, or 0. */
uint32_t jsc_string_length(struct memory *memory, uint64_t string);

/* As UTF-8 (g_free), up to `count` characters from `start` on. NULL if there are none. */
char *jsc_string_part(struct memory *memory, uint64_t string, uint32_t start, uint32_t count);

/* The words in use of the HashSet whose table is at `table`, up to `limit`. Empty if it is none. */
GArray *jsc_set_members(struct memory *memory, uint64_t table, size_t limit);
