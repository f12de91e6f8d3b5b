/*
 * Turns the call frame information of an .eh_frame into unwind rules. The bytes are untrusted and
 * borrowed. Time is linear in their size, and whatever they hold is safe on any thread.
 */
#pragma once

#include <glib.h>

#include "daemon/unwind/table.h"
#include "daemon/worker/span.h"

/*
 * A table (daemon/unwind/table.h) whose offset 0 is `code_address`, or NULL if no FDE starts in
 * that code. `address` is where the first byte of `eh_frame` lies, for its relative pointers.
 */
GBytes *cfi_table(const void *eh_frame, size_t size, uint64_t address, uint64_t code_address,
                  uint64_t code_size);

/* The same in steps, for a caller that fills the gaps between FDEs itself. */
struct cfi;

/* Freed with g_free(). */
struct cfi *cfi_new(const void *eh_frame, size_t size, uint64_t address, uint64_t code_address,
                    uint64_t code_size);

/* The next FDE of the code, in the order of the section. Its value is its offset there. */
bool cfi_next(struct cfi *cfi, struct span *fde);

/* Adds an FDE's rows. From the first thing that makes no sense, they are UNWIND_UNSUPPORTED. */
void cfi_add_rows(struct cfi *cfi, const struct span *fde, struct table_builder *builder);

/* The address of the .eh_frame that the .eh_frame_hdr at `address` belongs to, or 0. */
uint64_t cfi_locate(const void *eh_frame_hdr, size_t size, uint64_t address);
