#include "daemon/runtime/runtime.h"

#include <stdio.h>

#include "daemon/codemap/event.h"
#include "daemon/runtime/cpython/cpython.h"
#include "daemon/runtime/dart/dart.h"
#include "daemon/runtime/dotnet/dotnet.h"
#include "daemon/runtime/erlang/erlang.h"
#include "daemon/runtime/hotspot/hotspot.h"
#include "daemon/runtime/jsc/jsc.h"
#include "daemon/runtime/v8/v8.h"

static void ruby_read_version(const struct runtime_probe *probe, char *version, size_t size) {
    uint32_t parts[2];

    if (probe->read(probe, "ruby_api_version", parts, sizeof(parts)))
        snprintf(version, size, "%u.%u", parts[0], parts[1]);
}

#define MEMBERS(...) __VA_ARGS__
#define RUNTIME(name, marker, launch, reading)                                                     \
    &(const struct runtime){name, marker, MEMBERS reading},
const struct runtime *const runtimes[] = {
#include "lib/runtime/table.def"
};
const size_t n_runtimes = G_N_ELEMENTS(runtimes);

const struct runtime *runtime_parse_name(const char *name, size_t length, struct code *code) {
    for (size_t i = 0; i < n_runtimes; i++) {
        const struct runtime *runtime = runtimes[i];

        if ((runtime->parse_name && runtime->parse_name(name, length, code)) ||
            grammar_parse(runtime->grammar, name, length, code)) {
            code->fragment = runtime->fragments;
            return runtime;
        }
    }
    code->owner.name = code_string(name, length);
    return NULL;
}
