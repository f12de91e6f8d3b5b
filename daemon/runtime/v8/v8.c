#include "daemon/runtime/v8/v8.h"

#include <stdio.h>

static void read_version(const struct runtime_probe *probe, char *version, size_t size) {
    const char *text = probe->string(probe, "_ZN2v88internal7Version15version_string_E");

    if (text)
        snprintf(version, size, "%s", text);
}

const struct runtime v8_runtime = {
    .name = "V8",
    .marker = "_ZN2v82V810GetVersionEv",
    .hint = "Start node with `--perf-prof --interpreted-frames-native-stack`.",
    .version = read_version,
    .parse_name = v8_parse_name,
    .reader = &v8_reader,
    .hides_functions = true,
    .frame_pointers = true,
    .lines_biased = true,
    .lines_have_columns = true,
    .baseline_lines_wrong = true,
};
