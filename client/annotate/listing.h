/* All that is shown of one copy of a function: its lines, instructions and blocks, with weights. */
#pragma once

#include "client/annotate/blocks.h"
#include "client/annotate/body.h"
#include "client/annotate/sources.h"

struct line {
    const struct section *section;
    uint32_t number; /* 0 stands for the code that has no line */
    struct weight weight;
    uint64_t inlined_ns; /* the self time of what is inlined at it, which is in its total too */
    const void *counted; /* the last spot that did */
};

/* The lines that one function has in one file. */
struct section {
    uint32_t function; /* an entry */
    const char *script;
    struct source source;
    bool inlined;
    uint32_t last; /* the highest line that has code */
    struct weight weight;
    GPtrArray *lines; /* of struct line: those with samples, by number */
};

/* With what is inlined at it as its own. */
static inline struct weight line_whole_weight(const struct line *line) {
    return (struct weight){line->weight.self_ns + line->inlined_ns, line->weight.total_ns};
}

struct row {
    struct weight weight;
    const struct locus *locus;
    char *name;      /* printable: of what it calls or mentions; or NULL */
    bool is_sampled; /* the name is of what samples had below it */
};

struct listing {
    const struct copy *copy;
    struct weight weight;
    bool has_inlined_time;
    GPtrArray *sections; /* the function's own, then the heaviest */
    GPtrArray *lines;    /* of all sections, the heaviest first */
    GHashTable *index;

    struct body body;
    /* These are empty if the body has an absence. */
    struct disassembly disassembly;
    struct row *rows; /* by instruction */
    struct blocks blocks;
    struct weight *block_weights;
};

/* Of these `spots` of a copy. Borrows everything. */
struct listing *listing_new(struct tally *tally, struct sources *sources, const GPtrArray *spots,
                            struct body body);
void listing_free(struct listing *listing);

/* The locus of every row has one. */
const struct section *listing_section(const struct listing *listing, const struct locus *locus);

/* The block that an instruction jumps straight to, or that data points to; or DISASSEMBLY_NONE. */
uint32_t listing_target_block(const struct listing *listing, const struct instruction *from);

/* An instruction, with a label for a target that is a block. */
void listing_format(const struct listing *listing, uint32_t index, char text[ARCH_TEXT_MAX]);

typedef struct listing Listing;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Listing, listing_free)
