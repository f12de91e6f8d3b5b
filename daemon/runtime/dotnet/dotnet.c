#include "daemon/runtime/dotnet/dotnet.h"

#include <glib.h>
#include <stdio.h>
#include <stdlib.h>

#define FIRST_DATED_MAJOR 5
#define YEARS 100

/* The file's version has the patch and the year of the build in one number: 8.0.1525 is 8.0.15. */
void dotnet_read_version(const struct runtime_probe *probe, char *version, size_t size) {
    g_auto(GStrv) parts = g_strsplit(probe->stamp(probe, "@(#)Version ") ?: "", ".", 4);
    unsigned long major = g_strv_length(parts) == 4 ? strtoul(parts[0], NULL, 10) : 0;

    /* An unofficial build is 42.42.42.42424. */
    if (major >= FIRST_DATED_MAJOR && strcmp(parts[1], "0") == 0)
        snprintf(version, size, "%lu.0.%lu", major, strtoul(parts[2], NULL, 10) / YEARS);
}
