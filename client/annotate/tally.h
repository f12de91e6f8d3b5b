/*
 * Sums samples by function, by copy of its code, and by where in that copy they were.
 *
 * A function's self time includes what is inlined into it. That of managed code also includes the
 * stubs, native code and kernel below it, as in a flat report.
 */
#pragma once

#include "client/annotate/locus.h"
#include "client/code/compiled.h"
#include "lib/base/order.h"

#define TALLY_SPOTS_MAX (1U << 22)
#define TALLY_CALLEES_MAX 4
#define NO_FUNCTION UINT32_MAX

struct weight {
    uint64_t self_ns;
    uint64_t total_ns; /* with what it called; of a recursion, the innermost call counts */
    uint64_t samples;  /* that make up `self_ns` */
};

static inline void weight_add(struct weight *to, struct weight more) {
    to->self_ns += more.self_ns;
    to->total_ns += more.total_ns;
    to->samples += more.samples;
}

/* Sorts the heavier first. */
static inline int weight_compare(struct weight a, struct weight b) {
    return descending(a.self_ns, b.self_ns) ?: descending(a.total_ns, b.total_ns);
}

struct spot {
    struct copy *copy;
    uint64_t at; /* the offset in generated code, or the address in a binary */
    const struct locus *locus;
    struct weight weight;
    bool interrupted;                    /* an instruction starts here */
    uint8_t n_callees;                   /* one past the limit if there were more */
    uint32_t callees[TALLY_CALLEES_MAX]; /* the entries of the frames that were seen below it */
};

enum copy_kind {
    COPY_GENERATED,
    COPY_INTERPRETED,
    COPY_NATIVE,
    COPY_KERNEL
};

/* One compiled version, one symbol of a binary, or all interpretation among the same files. */
struct copy {
    uint32_t function; /* an entry */
    uint32_t host;     /* the same, unless this is where it is inlined into another */
    enum copy_kind kind;
    uint64_t version;      /* or what else tells it from the function's other copies */
    struct native *native; /* its binary, or NULL */
    const char *variant;
    uint8_t tier;
    bool osr;
    uint64_t address;                      /* of generated code, or 0 */
    const struct profile_process *process; /* of those that ran it, the first to start */
    struct weight weight;
    GPtrArray *spots;
    struct spot *on_path; /* its innermost in the stack that is being counted, or NULL */
};

/* A machine frame with the frames that are inlined at it, known by the innermost of them. */
struct hit {
    uint32_t function; /* the outermost, or NO_FUNCTION */
    uint32_t innermost;
    bool is_managed, is_user, is_interrupted;
    uint32_t n_spots;
    struct spot *spots[]; /* one for each copy that is kept */
};

/* Where a version that some frame was in begins. */
struct start {
    const struct profile_process *process;
    uint64_t address;
    uint64_t version;
    uint32_t function;
    bool reused; /* another function began there too */
};

/* Whether a function is one of those that were asked for. */
typedef bool tally_filter(void *context, struct entries *entries, uint32_t function);

/* Owns everything in it. */
struct tally {
    struct loci loci;
    struct compilations *compilations;
    GPtrArray *copies;
    GArray *ranks; /* of uint64_t, by entry: its self time, less what is inlined into it */
    uint64_t samples, cpu_ns;
    uint64_t unranked_ns; /* in the kernel alone, or in code without a name */
    bool full;

    tally_filter *filter;
    void *context;
    GArray *verdicts; /* of the filter, by entry */
    GHashTable *copy_index, *spot_index, *starts;
    GPtrArray *hits; /* by the segment's ids of frames */
};

/* It keeps the copies of the functions that pass the filter, or of all if that is NULL. */
struct tally *tally_new(bool source_maps, tally_filter *filter, void *context);
void tally_free(struct tally *tally);

struct profile_visitor tally_visitor(struct tally *tally);

/* The hit that ends in *stack, or NULL for a scope. Moves *stack on to its caller. */
const struct hit *tally_take_frame(struct tally *tally, const struct profile_batch *batch,
                                   const struct profile_process *process, uint32_t *stack);

const struct start *tally_find_start(const struct tally *tally,
                                     const struct profile_process *process, uint64_t address);

typedef struct tally Tally;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tally, tally_free)
