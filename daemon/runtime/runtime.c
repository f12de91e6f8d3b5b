#include "daemon/runtime/runtime.h"

#include <stdio.h>

#include "daemon/codemap/event.h"
#include "daemon/runtime/v8/v8.h"

static void read_python_version(const struct runtime_probe *probe, char *version, size_t size) {
    struct {
        uint8_t level, micro, minor, major;
    } parts;

    if (probe->read(probe, "Py_Version", &parts, sizeof(parts)))
        snprintf(version, size, "%u.%u.%u", parts.major, parts.minor, parts.micro);
}

const struct runtime *const runtimes[] = {
    &v8_runtime,
    &(const struct runtime){
        .name = "HotSpot",
        .marker = "gHotSpotVMStructs",
        .hint = "Start java with `-XX:+PreserveFramePointer`, and run `jcmd PID Compiler.perfmap` "
                "while it is profiled (JDK 17 or later).",
        .hides_functions = true,
    },
    &(const struct runtime){
        .name = "CPython",
        .marker = "_PyEval_EvalFrameDefault",
        .hint = "Start python with `-X perf_jit` (3.13 or later) or `-X perf` (3.12).",
        .version = read_python_version,
        .hides_functions = true,
    },
};
const size_t n_runtimes = G_N_ELEMENTS(runtimes);

const struct runtime *runtime_parse_name(const char *name, size_t length, struct code *code) {
    for (size_t i = 0; i < n_runtimes; i++)
        if (runtimes[i]->parse_name && runtimes[i]->parse_name(name, length, code))
            return runtimes[i];
    code->owner.name = code_string(name, length);
    return NULL;
}
