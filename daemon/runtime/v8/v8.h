/* V8, as Node and others embed it. Names are untrusted. */
#pragma once

#include "daemon/codemap/event.h"
#include "daemon/runtime/runtime.h"

void v8_read_version(const struct runtime_probe *probe, char *version, size_t size);
extern const struct runtime_reader v8_reader;

/* As struct runtime_reader's `census`. */
GVariant *v8_take_census(const struct census_order *order, const char **problem);

/* The name of a script's or module's own code, which V8 leaves nameless. */
#define V8_TOP_LEVEL "(top level)"

/* The owner of a function, whichever source tells of it. Either text may be empty. */
struct code_owner v8_owner(const char *name, size_t name_length, const char *script,
                           size_t script_length, uint32_t line, uint32_t column);

bool v8_parse_name(const char *name, size_t length, struct code *code);

extern const struct gc_point v8_gc_points[];
