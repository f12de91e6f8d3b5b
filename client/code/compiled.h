/*
 * The machine code that profiles hold for their selected samples, one entry for each version.
 *
 * Records are not trusted. What is here has been checked, but its strings are a target's bytes.
 */
#pragma once

#include "lib/profile/reader.h"

#define COMPILED_BYTES_MAX (UINT64_C(1) << 30)
#define COMPILED_INLINE_DEPTH_MAX 256

/* From `offset` to the next row, the code is `line` of an inlinee, or of the owner if that is 0. */
struct compiled_line {
    uint32_t offset;
    uint32_t line;
    uint32_t inlinee; /* counts from 1 */
    uint32_t column;
};

struct compiled_inlinee {
    struct profile_owner owner;
    uint32_t parent; /* a lower inlinee, or 0 */
    uint32_t call_line;
    uint32_t call_column;
    uint32_t depth; /* 1 if its parent is the owner */
};

struct compiled {
    uint64_t version;
    const struct profile_process *process; /* equal pointers are one process image */
    struct profile_owner owner;
    const char *variant;
    uint8_t tier;
    bool osr;
    uint16_t machine; /* as ELF numbers them */
    uint64_t address;
    const uint8_t *bytes;
    size_t size;                       /* not 0 */
    const struct compiled_line *lines; /* by rising offset, inside the code */
    size_t n_lines;
    struct compiled_inlinee *inlinees;
    size_t n_inlinees;
    GVariant *targets; /* "a(tay)": rising addresses that it may refer to, and their names */
    GVariant *record;  /* which holds the strings and tables */
};

/* Owns everything in it. */
struct compilations {
    GPtrArray *all;         /* of struct compiled, in the order of the profiles */
    GHashTable *by_version; /* the same */
    uint64_t bytes;
    uint64_t n_left_out; /* records that were malformed, or past COMPILED_BYTES_MAX */

    GHashTable *processes;
    GStringChunk *strings;
    GHashTable *in_segment; /* the current segment's id of each version's process */
    uint32_t n_frames;      /* how many of its frames that covers */
};

struct compilations *compilations_new(void);
void compilations_free(struct compilations *compilations);

/* A visitor that fills it. One that does more has to pass on every batch, and the code records. */
struct profile_visitor compilations_visitor(struct compilations *compilations);

/* A copy of `process` that lives as long as they do. Equal pointers are one process image. */
const struct profile_process *compilations_keep_process(struct compilations *compilations,
                                                        const struct profile_process *process);

static inline const struct compiled *compilations_find(const struct compilations *compilations,
                                                       uint64_t version) {
    return g_hash_table_lookup(compilations->by_version, &version);
}

/* The row that holds `offset`; it is all zeros if none does. */
struct compiled_line compiled_line_at(const struct compiled *code, uint32_t offset);

/* The name that the daemon had for an address outside the code, or NULL. */
const char *compiled_target_name(const struct compiled *code, uint64_t address);

/* The owner whose lines those with this `inlinee` are. */
static inline const struct profile_owner *compiled_owner(const struct compiled *code,
                                                         uint32_t inlinee) {
    return inlinee ? &code->inlinees[inlinee - 1].owner : &code->owner;
}

typedef struct compilations Compilations;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Compilations, compilations_free)
