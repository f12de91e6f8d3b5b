/* SPDX-License-Identifier: MIT */
#include "agents/jvmti/class_name.h"

#include <string.h>

#include "lib/runtime/jvm.h"

void class_name_write(const char *signature, char *name, size_t size) {
    size_t dimensions = strspn(signature, "[");
    unsigned char kind = (unsigned char)signature[dimensions];
    const char *primitive = jvm_primitive_name(kind);
    const char *from = primitive ?: signature + dimensions + (kind == 'L');
    size_t used = 0;

    /* A hidden class has its address after a dot, which differs from run to run. */
    for (size_t length = strcspn(from, ".;"); used < length && used < size; used++)
        name[used] = (char)(from[used] == '/' ? '.' : from[used]);
    for (size_t i = 0; i < 2 * dimensions && used < size; i++)
        name[used++] = "[]"[i % 2];
    if (used < size)
        name[used] = '\0';
}
