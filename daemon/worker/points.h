/* Finds the points at which a runtime's collector can be probed, in its binary. */
#pragma once

#include "daemon/worker/symtab.h"

/* Fills in the result's probes for the runtime and version that it names: a whole plan, or none. */
void points_find(struct image *image, const struct symtab tables[SYMTABS], struct result *result);
