#include "daemon/runtime/dotnet/dotnet.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>

#define FIRST_DATED_MAJOR 5
#define YEARS 100

/* The file's version has the patch and the year of the build in one number: 8.0.1525 is 8.0.15. */
static void read_version(const struct runtime_probe *probe, char *version, size_t size) {
    g_auto(GStrv) parts = g_strsplit(probe->stamp(probe, "@(#)Version ") ?: "", ".", 4);
    unsigned long major = g_strv_length(parts) == 4 ? strtoul(parts[0], NULL, 10) : 0;

    /* An unofficial build is 42.42.42.42424. */
    if (major >= FIRST_DATED_MAJOR && strcmp(parts[1], "0") == 0)
        snprintf(version, size, "%lu.0.%lu", major, strtoul(parts[2], NULL, 10) / YEARS);
}

const struct runtime dotnet_runtime = {
    .name = ".NET",
    .marker = "coreclr_initialize",
    .hint =
        "Run `jitprof-attach --enable-maps PID` (.NET 8, 9, or 10.0.12 and later). Until the "
        "recording ends, it then lists its methods in /tmp, at about 15 microseconds and 0.5 KB "
        "each, which can slow a program that is warming up by a tenth.",
    .version = read_version,
    .parse_name = dotnet_parse_name,
    .derive_unwind = dotnet_derive_unwind,
    .frame_pointers = true,
    /* It has no function that is not generated code, so there is no need to wait for a sample. */
    .hides_functions = true,
};
