/*
 * The tables in which HotSpot describes its own structures to debuggers, copied from a live
 * process. They are not trusted.
 */
#pragma once

#include <glib.h>

#include "bpf/runtime/hotspot_layout.h"
#include "daemon/runtime/runtime.h"

/* ELF addresses of the variables that give a table, and where the members of its entries lie. */
struct hotspot_table_facts {
    uint64_t address;
    uint64_t stride;
    uint64_t type_name, field_name, is_static;
    uint64_t value, static_value;
};

/* Variables that those tables leave out. */
enum hotspot_variable {
    HOTSPOT_STUB_LIST,
    HOTSPOT_HUGE_METHODS_EXCLUDED,
    HOTSPOT_USE_COMPRESSED,
    HOTSPOT_USE_Z,
    HOTSPOT_Z_GENERATIONAL,
    HOTSPOT_Z_STALE_MASK,
    HOTSPOT_X_STALE_MASK, /* of the ZGC that has one generation */
    /* Virtual threads need all of the rest. */
    HOTSPOT_THAW_STUB,
    HOTSPOT_BARRIER_STUB,
    HOTSPOT_ENTRY_RETURN,
    HOTSPOT_CONTINUATION_TAIL,
    HOTSPOT_CHUNK_PARENT,
    HOTSPOT_CHUNK_OWNER,
    HOTSPOT_CHUNK_SP,
    HOTSPOT_CHUNK_BOTTOM,
    HOTSPOT_CHUNK_STACK,
    HOTSPOT_VARIABLE_COUNT,
};

struct hotspot_facts {
    struct hotspot_table_facts fields, types, constants;
    uint64_t variables[HOTSPOT_VARIABLE_COUNT]; /* ELF addresses; 0 if the binary is stripped */
};

_Static_assert(sizeof(struct hotspot_facts) <= sizeof(struct runtime_facts), "it must fit");

#define HOTSPOT_TABLES __attribute__((cleanup(hotspot_tables_clear))) struct hotspot_tables

struct hotspot_tables {
    GHashTable *values;
    uint64_t variables[HOTSPOT_VARIABLE_COUNT]; /* addresses, or 0 */
    bool lacking; /* something was asked for that is absent, or out of range */
};

void hotspot_tables_survey(const struct runtime_probe *probe, struct runtime_facts *facts);

/* As much of them as can be read. */
struct hotspot_tables hotspot_tables_read(const struct hotspot_facts *facts, uint64_t bias,
                                          struct memory *memory);
void hotspot_tables_clear(struct hotspot_tables *tables);

/* The address of the static member "Type::member". */
uint64_t hotspot_tables_address(struct hotspot_tables *tables, const char *name);

/* The offset of a member of a structure that is never copied whole. */
uint16_t hotspot_tables_far_offset(struct hotspot_tables *tables, const char *name);

/* The offset of "Type::member", or the size of "Type". It is below HOTSPOT_HEADER_MAX. */
uint16_t hotspot_tables_offset(struct hotspot_tables *tables, const char *name);

/* For code that has `tables` at hand. */
#define OFFSET(name) hotspot_tables_offset(tables, name)
#define FAR_OFFSET(name) hotspot_tables_far_offset(tables, name)
#define FIELD(name, type) ((struct hotspot_field){OFFSET(name), sizeof(type)})
#define STATIC(name) hotspot_tables_address(tables, name)
