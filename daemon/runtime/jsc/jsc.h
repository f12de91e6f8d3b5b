/* JavaScriptCore, as WebKit's library and inside Bun. Names are untrusted. */
#pragma once

#include "bpf/runtime/jsc_layout.h"
#include "daemon/codemap/event.h"
#include "daemon/runtime/runtime.h"

extern const struct runtime_reader jsc_reader;

/* The name of a program's, a module's or an eval's own code. */
#define JSC_TOP_LEVEL "(top level)"

/* Gives `code` the tier of that kind, whichever source tells of it. */
void jsc_set_tier(struct code *code, enum jsc_kind kind);

void jsc_read_version(const struct runtime_probe *probe, char *version, size_t size);
void jsc_read_bun_version(const struct runtime_probe *probe, char *version, size_t size);

bool jsc_parse_name(const char *name, size_t length, struct code *code);
