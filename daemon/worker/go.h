/*
 * The function table of Go 1.18 and later, .gopclntab, which stripping leaves in place because the
 * runtime needs it. It is untrusted, and gives both names and unwind rules.
 */
#pragma once

#include "daemon/worker/symtab.h"

/* Marks the value of a span among the FDEs as the number of a Go function. */
#define GO_FUNCTION (1U << 31)

struct go_table;

/* NULL unless the image has one. */
struct go_table *go_table_find(struct image *image);

struct symtab go_symbols(const struct go_table *table);

/* Appends a span for each function, since they stand in for FDEs. */
void go_list_functions(const struct go_table *table, GArray *fdes);

void go_add_rows(const struct go_table *table, const struct span *span,
                 struct table_builder *builder);
