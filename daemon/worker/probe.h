/* Recognises a language runtime in a binary by the symbols that it defines. */
#pragma once

#include "daemon/worker/symtab.h"

/* Sets the runtime and its version in `result`. */
void probe_runtime(struct image *image, const struct symtab tables[SYMTABS], struct result *result);
