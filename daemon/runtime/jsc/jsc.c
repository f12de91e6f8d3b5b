#include "daemon/runtime/jsc/jsc.h"

#include <stdio.h>

#define BUN_STAMP "Bun/1."

/* What a function returns whose whole code is mov $n,%eax; ret. Otherwise -1. */
static int constant_of(const struct runtime_probe *probe, const char *function) {
    uint8_t code[6];

    return probe->read(probe, function, code, sizeof(code)) && code[0] == 0xb8 &&
                   memcmp(code + 2, "\0\0\0\xc3", 4) == 0
               ? code[1]
               : -1;
}

void jsc_read_version(const struct runtime_probe *probe, char *version, size_t size) {
    int major = constant_of(probe, "jsc_get_major_version");
    int minor = constant_of(probe, "jsc_get_minor_version");
    int micro = constant_of(probe, "jsc_get_micro_version");

    if (major >= 0 && minor >= 0 && micro >= 0)
        snprintf(version, size, "%d.%d.%d", major, minor, micro);
}

void jsc_read_bun_version(const struct runtime_probe *probe, char *version, size_t size) {
    struct cursor data = probe->section(probe, ".rodata", &(uint64_t){0});
    const uint8_t *found =
        data.size ? memmem(data.data, data.size, BUN_STAMP, strlen(BUN_STAMP)) : NULL;

    if (!found)
        return;
    cursor_seek(&data, (size_t)(found - data.data) + strlen(BUN_STAMP));

    const char *text = cursor_string(&data);
    snprintf(version, size, "in Bun 1.%.*s", (int)strspn(text, "0123456789."), text);
}
