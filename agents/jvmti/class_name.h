/* SPDX-License-Identifier: MIT */
/* Turns the JVM's signature of a class into the name that Java's source has for it. */
#pragma once

#include <stddef.h>

/* "[Ljava/lang/String;" becomes "java.lang.String[]". What passes `size` is cut, with no NUL. */
void class_name_write(const char *signature, char *name, size_t size);
