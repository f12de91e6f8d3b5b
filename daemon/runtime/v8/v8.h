/* V8, as Node and others embed it. Names are untrusted. */
#pragma once

#include "daemon/runtime/runtime.h"

extern const struct runtime v8_runtime;

/* The name of a script's or module's own code, which V8 leaves nameless. */
#define V8_TOP_LEVEL "(top level)"

bool v8_parse_name(const char *name, size_t length, struct code *code);
