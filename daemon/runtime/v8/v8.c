#include "daemon/runtime/v8/v8.h"

#include <stdio.h>

void v8_read_version(const struct runtime_probe *probe, char *version, size_t size) {
    const char *text = probe->string(probe, "_ZN2v88internal7Version15version_string_E");

    if (text)
        snprintf(version, size, "%s", text);
}
