/* Writes jitdumps for the tests into `dump`, from the specification and not from the reader. */
#pragma once

#include <glib.h>
#include <stdint.h>

extern GByteArray *dump;

/* The time of the records that follow. It starts as now. */
extern uint64_t dump_time;

struct dump_line {
    int64_t offset;
    uint32_t line;
    const char *file; /* NULL ends a list */
    uint32_t column;
};

#define DUMP_LINES(...) ((const struct dump_line[]){__VA_ARGS__, {0}})

/* Follows an empty file, and puts a header in `dump`. */
void dump_setup(void);
void dump_teardown(void);

/* Moves `dump` to the end of the followed file. */
void dump_flush(void);

void dump_header(void);
void dump_record(uint32_t type, const void *body, size_t size);
void dump_load(uint64_t address, uint64_t size, const char *name);
void dump_move(uint64_t from, uint64_t to, uint64_t size);
void dump_lines(uint64_t address, const struct dump_line *lines);

/* For `code_size` bytes that take 8 bytes of stack from offset 4 up to offset 10. */
void dump_unwinding(uint64_t code_size);
