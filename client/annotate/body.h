/* A function's machine code and what is known about it, wherever that comes from. */
#pragma once

#include "client/annotate/disassembly.h"
#include "client/annotate/tally.h"

/* Why there are no instructions. */
enum absence {
    ABSENCE_NONE,
    ABSENCE_INTERPRETED,
    ABSENCE_NOT_KEPT,
    ABSENCE_OTHER_MACHINE,
    ABSENCE_KERNEL,
    ABSENCE_NO_BINARY,
    ABSENCE_NO_SYMBOL,
    ABSENCE_TOO_LARGE,
    ABSENCE_COUNT,
};

extern const char *const absence_names[ABSENCE_COUNT];
extern const char *const absence_texts[ABSENCE_COUNT];

/* Borrows everything. The rest is set only without an absence. */
struct body {
    enum absence absence;
    struct machine_code code;
    uint64_t base; /* the `at` of a spot on its first byte */

    bool lacks_table; /* of positions, so that only its samples tell what is inlined where */

    /* The position of the code at an offset. */
    const struct locus *(*locate)(const struct body *body, uint32_t offset);
    /* If it is set, makes locate() cheap for these instructions. */
    void (*locate_ahead)(const struct body *body, const struct disassembly *disassembly);
    /* A printable name for an address outside it (g_free), or NULL. */
    char *(*name)(const struct body *body, uint64_t address);
    struct tally *tally;
    const struct copy *copy;
    const void *own;
};

/* The offset to locate an instruction by. A frame knows a call by its last byte. */
static inline uint32_t body_offset_of(const struct instruction *at) {
    return at->offset + (at->flow == FLOW_CALL ? at->size - 1 : 0);
}

struct body body_of_generated(struct tally *tally, const struct copy *copy);
struct body body_of_binary(struct tally *tally, const struct copy *copy);

/* `symbol`, demangled and printable, with "+0x10" if `past` is not 0 (g_free). */
char *body_name(const char *symbol, uint64_t past);
