#include "client/dotnet/version.h"

#include <glib.h>
#include <stdlib.h>

#define FIRST_WITH_COMMAND 8

/*
 * .NET 10 began to list blocks of stubs. It did so under a lock that can deadlock with the
 * collector (dotnet/runtime#128401), and copies each block to the dump before all of it is
 * readable (dotnet/runtime#120419).
 */
#define WITH_STUB_BLOCKS 10
#define PATCH_WITHOUT_DEADLOCK 12

struct version {
    unsigned long major;
    unsigned long patch;
    bool released;
};

/* All zeros unless it is MAJOR.MINOR.PATCH, perhaps with "-preview" or "+build" after it. */
static struct version parse(const char *text) {
    g_auto(GStrv) parts =
        g_regex_split_simple("^(\\d{1,4})\\.\\d{1,4}\\.(\\d{1,4})(?=$|[-+])", text, G_REGEX_RAW, 0);

    if (g_strv_length(parts) < 4)
        return (struct version){0};
    return (struct version){strtoul(parts[1], NULL, 10), strtoul(parts[2], NULL, 10),
                            *parts[3] != '-'};
}

const char *version_objection(const char *text) {
    struct version version = parse(text);

    if (version.major && version.major < FIRST_WITH_COMMAND)
        return "cannot turn it on while it runs; start it with `DOTNET_PerfMapEnabled=1`";
    if (!version.released)
        return "is not a release that is known to be safe; use .NET 8 or a later release";
    if (version.major == WITH_STUB_BLOCKS && version.patch < PATCH_WITHOUT_DEADLOCK)
        return "can deadlock while it is on; update to 10.0." G_STRINGIFY(PATCH_WITHOUT_DEADLOCK);
    return NULL;
}

bool version_tears_dump(const char *text) {
    return parse(text).major == WITH_STUB_BLOCKS;
}
