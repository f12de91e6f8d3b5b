/* What is particular to the ELF files of Dart: its VM, and the programs that it compiles ahead. */
#pragma once

#include "daemon/worker/symtab.h"

/*
 * The symbols of a stripped VM, from the .sym file beside it, which is asked for on `socket`. The
 * table is empty unless that file agrees with `fdes`, the sorted spans of the VM's functions.
 */
struct symtab dart_vm_symbols(struct image *image, int socket, const GArray *fdes);

bool dart_is_vm(struct symtab dynamic);

/* Whether it is a program that was compiled ahead of time. */
bool dart_is_snapshot(struct symtab dynamic);

/*
 * The snapshot that `dart compile exe` has put after a VM, or NULL. Its code counts from the same
 * start as the VM's, as if the whole file were one segment. Sets where in the file it begins.
 */
struct image *dart_appended_snapshot(const struct image *image, uint64_t *file_offset);
