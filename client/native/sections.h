/* Hands libdw the sections that lines and functions need. It runs in the sandbox. */
#pragma once

#include <elfutils/libdw.h>

#include "client/native/file.h"

/* `file` has been mapped. Returns NULL if they cannot be read. */
Dwarf *sections_open(const struct file *file, bool with_lines);
