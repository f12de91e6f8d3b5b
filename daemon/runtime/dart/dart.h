/* The Dart VM: the one that compiles just in time, and the one that only runs compiled programs. */
#pragma once

#include "daemon/runtime/runtime.h"

#define DART_STUB_PREFIX "stub " /* as in the symbols of compiled programs */

extern const struct runtime_reader dart_reader;

void dart_read_version(const struct runtime_probe *probe, char *version, size_t size);

/* Appends a name of the VM's as its source spells it, without the keys that make it private. */
void dart_append_name(GString *text, const char *name, size_t length);

void dart_name_stub(struct code *code, const char *kind, const char *subject);

/* The names of a perf map or a jitdump, for a version that cannot be read from outside. */
bool dart_parse_name(const char *name, size_t length, struct code *code);

extern const struct gc_point dart_gc_points[];
