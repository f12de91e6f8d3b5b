/*
 * Names V8's builtins in a stripped binary, such as Debian's libnode, from the tables that V8 has
 * for its own use. The file is untrusted.
 */
#pragma once

#include "daemon/worker/symtab.h"

/* Empty unless it is V8, and those tables are laid out as in Node 18 and fit its code. */
struct symtab v8_builtin_symbols(struct image *image, struct symtab dynamic);
