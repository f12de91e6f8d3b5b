/* What the libFuzzer targets share. A check that fails aborts, which libFuzzer takes as a finding.
 */
#pragma once

#include "daemon/source/source.h"

/* A table's index grows with its code, and would take all of the time. */
#define FUZZ_CODE_MAX (4U << 20)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed);
size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t size_max);

/* A new file in memory. */
int fuzz_file(const void *data, size_t size);

struct image;

/* Lends `use` an ELF file, if it is one, and frees what the worker never would. */
void fuzz_image(void (*use)(struct image *image), const uint8_t *data, size_t size);

/* These check what event.h and table.h promise, and use what they are given as the daemon would. */
void fuzz_check_table(GBytes *table, uint64_t code_size);
void fuzz_check_code(const struct code *code);
void fuzz_check_events(const GArray *events);

/* Decodes a collector's record as far as the value that would be stored. */
void fuzz_check_report(const void *record, size_t size);

/* Reads a source to its end. */
void fuzz_catch_up(struct source *source);

/* The same for a file that gets its bytes in two parts. */
void fuzz_follow(struct source *(*follow)(int fd), const uint8_t *data, size_t size);
