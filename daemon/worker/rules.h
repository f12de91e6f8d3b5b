/* Makes a binary's unwind table: from its CFI, and from its machine code where it has none. */
#pragma once

#include "daemon/worker/cfi.h"
#include "daemon/worker/go.h"

struct cfi *rules_open_cfi(const struct image *image);

/* The sorted spans of the FDEs. */
GArray *rules_list_fdes(struct image *image, struct cfi *cfi);

/* `functions` are the sorted spans of those that have a symbol and no FDE. `go` may be NULL. */
void rules_add_all(struct image *image, struct cfi *cfi, const struct go_table *go,
                   const GArray *fdes, const GArray *functions, struct table_builder *builder);
