#include "daemon/runtime/runtime.h"

#include <stdio.h>

#include "daemon/codemap/event.h"
#include "daemon/runtime/cpython/cpython.h"
#include "daemon/runtime/dotnet/dotnet.h"
#include "daemon/runtime/hotspot/hotspot.h"
#include "daemon/runtime/v8/v8.h"

static void read_ruby_version(const struct runtime_probe *probe, char *version, size_t size) {
    uint32_t parts[2];

    if (probe->read(probe, "ruby_api_version", parts, sizeof(parts)))
        snprintf(version, size, "%u.%u", parts[0], parts[1]);
}

const struct runtime *const runtimes[] = {
    &v8_runtime,
    &hotspot_runtime,
    &cpython_runtime,
    &dotnet_runtime,
    &(const struct runtime){
        .name = "JavaScriptCore",
        .marker = "JSEvaluateScript",
        .hint = "Start it with `JSC_useJITDump=1` in its environment, or Bun with "
                "`BUN_JSC_useJITDump=1`.",
        .hides_functions = true,
    },
    &(const struct runtime){
        .name = "Dart",
        .marker = "Dart_Initialize",
        .hint = "Start dart with `--generate-perf-events-symbols`.",
    },
    &(const struct runtime){
        .name = "Erlang",
        .marker = "etp_otp_release",
        .hint = "Start erl with `+JPperf true`.",
    },
    &(const struct runtime){
        .name = "Julia",
        .marker = "ijl_apply_generic",
        .hint = "Start julia with `ENABLE_JITPROFILING=1` in its environment.",
    },
    &(const struct runtime){
        .name = "PHP",
        .marker = "php_module_startup",
        .hint = "Start php with its JIT on and `-d opcache.jit_debug=0x10`.",
        .hides_functions = true,
    },
    &(const struct runtime){
        .name = "Ruby",
        .marker = "ruby_api_version",
        .hint = "Start ruby with `--yjit --yjit-perf` (3.3 or later).",
        .version = read_ruby_version,
        .hides_functions = true,
    },
    &(const struct runtime){
        .name = "Mono",
        .marker = "mono_jit_init",
        .hint = "Start mono with `--jitmap`.",
    },
    &(const struct runtime){
        .name = "LuaJIT",
        .marker = "luaJIT_setmode",
        .hint = "Build LuaJIT with `make XCFLAGS=-DLUAJIT_USE_PERFTOOLS`.",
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
