/* .NET's CoreCLR, which names its code in a perf map or a jitdump. Names are untrusted. */
#pragma once

#include "daemon/codemap/event.h"
#include "daemon/runtime/runtime.h"

void dotnet_read_version(const struct runtime_probe *probe, char *version, size_t size);

bool dotnet_parse_name(const char *name, size_t length, struct code *code);
GBytes *dotnet_derive_unwind(const struct code *described, struct cursor code, uint64_t size);
