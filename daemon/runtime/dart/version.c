#include "daemon/runtime/dart/dart.h"

#include <stdio.h>
#include <string.h>

/* The whole is like: 3.12.1 (stable) (Tue May 26 01:02:21 2026 -0700) on "linux_x64" */
#define VERSION_TAIL ") on \"linux_"

void dart_read_version(const struct runtime_probe *probe, char *version, size_t size) {
    struct cursor constants = probe->section(probe, ".rodata", &(uint64_t){0});

    if (!constants.data)
        return;

    const uint8_t *tail =
        memmem(constants.data, constants.size, VERSION_TAIL, strlen(VERSION_TAIL));
    const uint8_t *before =
        tail ? memrchr(constants.data, 0, (size_t)(tail - constants.data)) : NULL;
    if (!before)
        return;
    cursor_seek(&constants, (size_t)(before + 1 - constants.data));

    const char *text = cursor_string(&constants);
    snprintf(version, size, "%.*s", (int)MIN(strcspn(text, " "), size), text);
}
