#include "daemon/runtime/v8/v8.h"

#include <stdint.h>
#include <stdio.h>

#define VERSION_SYMBOL(part) "_ZN2v88internal7Version6" part "_E"

static void read_version(const struct runtime_probe *probe, char *version, size_t size) {
    uint32_t major = 0, minor = 0, build = 0;

    if (!probe->read(probe, VERSION_SYMBOL("major"), &major, sizeof(major)))
        return;
    /* A part that is zero lies in .bss, where the file has no bytes to read. */
    probe->read(probe, VERSION_SYMBOL("minor"), &minor, sizeof(minor));
    probe->read(probe, VERSION_SYMBOL("build"), &build, sizeof(build));
    snprintf(version, size, "%u.%u.%u", major, minor, build);
}

const struct runtime v8_runtime = {
    .name = "V8",
    .marker = "_ZN2v82V810GetVersionEv",
    .hint = "Start node with `--perf-prof --interpreted-frames-native-stack`.",
    .version = read_version,
    .parse_name = v8_parse_name,
    .hides_functions = true,
    .frame_pointers = true,
    .lines_biased = true,
    .baseline_lines_wrong = true,
};
