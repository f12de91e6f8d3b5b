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

struct hotspot_facts {
    struct hotspot_table_facts fields, types;
    uint64_t stub_list; /* 0 if the binary is stripped */
};

_Static_assert(sizeof(struct hotspot_facts) <= sizeof(struct runtime_facts), "it must fit");

#define HOTSPOT_TABLES __attribute__((cleanup(hotspot_tables_clear))) struct hotspot_tables

struct hotspot_tables {
    GHashTable *values;
    bool lacking; /* something was asked for that is absent, or out of range */
};

void hotspot_tables_survey(const struct runtime_probe *probe, struct runtime_facts *facts);

/* As much of them as can be read. */
struct hotspot_tables hotspot_tables_read(const struct hotspot_facts *facts, uint64_t bias,
                                          struct memory *memory);
void hotspot_tables_clear(struct hotspot_tables *tables);

/* The address of the static member "Type::member". */
uint64_t hotspot_tables_address(struct hotspot_tables *tables, const char *name);

/* The offset of "Type::member", or the size of "Type". It is below HOTSPOT_HEADER_MAX. */
uint16_t hotspot_tables_offset(struct hotspot_tables *tables, const char *name);
