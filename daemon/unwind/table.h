/* Builds the unwind tables of bpf/unwind_table.h, and looks into them. */
#pragma once

#include <glib.h>
#include <stdbool.h>

#include "bpf/unwind_table.h"

#define TABLE_CODE_MAX (UINT32_C(1) << 30) /* bytes of code that one table may cover */

struct table_builder;

struct table_builder *table_builder_new(void);

/*
 * From `offset` on, `rule` holds. A second rule at one offset replaces the first. Returns false,
 * and adds nothing, if the offset is below the last one or a limit is reached.
 */
bool table_builder_add(struct table_builder *builder, uint64_t offset,
                       const struct unwind_rule *rule);

/* Frees the builder. The last rule holds to the end of its page; past it nothing is known. */
GBytes *table_builder_finish(struct table_builder *builder);

/* The rule at `offset`. Safe on any bytes: what is out of bounds is UNWIND_NONE. */
struct unwind_rule table_lookup(GBytes *table, uint64_t offset);
