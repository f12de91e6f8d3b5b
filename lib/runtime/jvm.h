/* What the daemon, the commands and the JVMTI agent all need of the JVM's descriptors. */
#pragma once

#include <stddef.h>

/* "int" for 'I', or NULL if the letter is not that of a primitive type. */
static inline const char *jvm_primitive_name(unsigned char letter) {
    static const char *const names['Z' + 1] = {
        ['B'] = "byte", ['C'] = "char", ['D'] = "double", ['F'] = "float",
        ['I'] = "int",  ['J'] = "long", ['S'] = "short",  ['Z'] = "boolean"};

    return letter <= 'Z' ? names[letter] : NULL;
}
