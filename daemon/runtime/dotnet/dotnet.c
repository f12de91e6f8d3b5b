#include "daemon/runtime/dotnet/dotnet.h"

const struct runtime dotnet_runtime = {
    .name = ".NET",
    .marker = "coreclr_initialize",
    .hint = "Run `jitprof-attach --enable-maps PID`: until the recording ends, the runtime then "
            "lists its methods in a file in /tmp, at about 30 microseconds and 1 KB each. Or start "
            "it with `DOTNET_PerfMapEnabled=1`.",
    .parse_name = dotnet_parse_name,
    /* It has no function that is not generated code, so there is no need to wait for a sample. */
    .hides_functions = true,
};
