/* A folder with an ELF file for each process that has generated code. What fails is logged. */
#pragma once

#include "client/code/compiled.h"

/* Makes the folder if need be, and checks that it can be written. */
int folder_prepare(const char *path);

/* Writes the files with mode 0600, each in place of any that has its name, and says so. */
int folder_write(const char *path, const struct compilations *compilations);
