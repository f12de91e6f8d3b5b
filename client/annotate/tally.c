#include "client/annotate/tally.h"

#include <xxhash.h>

#include "client/annotate/path.h"
#include "client/query/category.h"

enum verdict {
    VERDICT_OPEN,
    VERDICT_PASSES,
    VERDICT_FAILS
};

static guint hash_copy(const void *key) {
    const struct copy *copy = key;

    return g_int64_hash(&copy->version) ^ copy->function * 31;
}

static gboolean is_same_copy(const void *left, const void *right) {
    const struct copy *a = left, *b = right;

    return a->function == b->function && a->host == b->host && a->kind == b->kind &&
           a->version == b->version && a->native == b->native && a->tier == b->tier;
}

static void free_copy(void *data) {
    struct copy *copy = data;

    g_ptr_array_unref(copy->spots);
    g_free(copy);
}

static guint hash_spot(const void *key) {
    const struct spot *spot = key;
    const uint64_t words[] = {(uintptr_t)spot->copy, spot->at, (uintptr_t)spot->locus};

    return (guint)XXH3_64bits(words, sizeof(words));
}

static gboolean is_same_spot(const void *left, const void *right) {
    const struct spot *a = left, *b = right;

    return a->copy == b->copy && a->at == b->at && a->locus == b->locus;
}

static guint hash_start(const void *key) {
    return g_int64_hash(&((const struct start *)key)->address);
}

static gboolean is_same_start(const void *left, const void *right) {
    const struct start *a = left, *b = right;

    return a->process == b->process && a->address == b->address;
}

struct tally *tally_new(bool source_maps, tally_filter *filter, void *context) {
    struct tally tally = {
        .compilations = compilations_new(),
        .copies = g_ptr_array_new_with_free_func(free_copy),
        .ranks = g_array_new(false, true, sizeof(uint64_t)),
        .filter = filter,
        .context = context,
        .verdicts = g_array_new(false, true, sizeof(uint8_t)),
        .copy_index = g_hash_table_new(hash_copy, is_same_copy),
        .spot_index = g_hash_table_new_full(hash_spot, is_same_spot, g_free, NULL),
        .starts = g_hash_table_new_full(hash_start, is_same_start, g_free, NULL),
        .hits = g_ptr_array_new_with_free_func(g_free),
    };

    loci_init(&tally.loci, source_maps);
    return g_memdup2(&tally, sizeof(tally));
}

void tally_free(struct tally *tally) {
    if (!tally)
        return;
    loci_clear(&tally->loci);
    compilations_free(tally->compilations);
    g_ptr_array_unref(tally->copies);
    g_array_unref(tally->ranks);
    g_array_unref(tally->verdicts);
    g_hash_table_unref(tally->copy_index);
    g_hash_table_unref(tally->spot_index);
    g_hash_table_unref(tally->starts);
    g_ptr_array_unref(tally->hits);
    g_free(tally);
}

static bool wants(struct tally *tally, const struct locus *locus) {
    if (!tally->filter)
        return true;

    uint8_t *verdict = &g_array_index(tally->verdicts, uint8_t, locus->function);
    if (*verdict == VERDICT_OPEN)
        *verdict = tally->filter(tally->context, tally->loci.entries, locus->function)
                       ? VERDICT_PASSES
                       : VERDICT_FAILS;
    return *verdict == VERDICT_PASSES;
}

/* All of a copy but which function it is of. */
static struct copy describe_copy(struct tally *tally, const struct profile_process *process,
                                 const struct profile_owner *owner,
                                 const struct profile_frame *frame) {
    struct copy copy = {
        .kind = frame->tier == PROFILE_TIER_KERNEL        ? COPY_KERNEL
                : frame->tier == PROFILE_TIER_INTERPRETED ? COPY_INTERPRETED
                : frame->process                          ? COPY_GENERATED
                                                          : COPY_NATIVE,

        .variant = g_string_chunk_insert_const(tally->loci.strings, frame->variant),
        .tier = frame->tier,
        .osr = frame->osr,
        .process = compilations_keep_process(tally->compilations, process),
    };

    if (copy.kind == COPY_INTERPRETED)
        copy.version =
            XXH3_64bits_withSeed(process->boot_id, sizeof(process->boot_id), process->root);
    if (copy.kind == COPY_GENERATED) {
        copy.version = frame->version;
        copy.address = frame->address - frame->offset;
    }
    if (frame_is_in_binary(frame)) {
        copy.native = natives_find(tally->loci.natives, process, owner->module, owner->build_id);

        const struct native_symbol *symbol = native_symbol(copy.native, frame->address);
        copy.kind = COPY_NATIVE;
        copy.version = symbol ? symbol->start : 0;
        if (symbol && strstr(symbol->name, ".cold"))
            copy.variant = "cold part";
    }
    return copy;
}

static struct copy *find_copy(struct tally *tally, const struct copy *like) {
    struct copy *copy = g_hash_table_lookup(tally->copy_index, like);

    if (!copy) {
        copy = g_memdup2(like, sizeof(*like));
        copy->spots = g_ptr_array_new();
        g_ptr_array_add(tally->copies, copy);
        g_hash_table_add(tally->copy_index, copy);
    }
    if (like->process->start_ns < copy->process->start_ns)
        copy->process = like->process;
    return copy;
}

static struct spot *find_spot(struct tally *tally, const struct spot *like) {
    struct spot *spot = g_hash_table_lookup(tally->spot_index, like);

    if (!spot) {
        spot = g_memdup2(like, sizeof(*like));
        g_ptr_array_add(spot->copy->spots, spot);
        g_hash_table_add(tally->spot_index, spot);
    }
    return spot;
}

const struct start *tally_find_start(const struct tally *tally,
                                     const struct profile_process *process, uint64_t address) {
    return g_hash_table_lookup(tally->starts, &(struct start){process, address});
}

static void note_start(struct tally *tally, const struct copy *copy) {
    struct start start = {copy->process, copy->address, copy->version, copy->host};
    struct start *known = g_hash_table_lookup(tally->starts, &start);

    if (known)
        known->reused |= known->function != start.function;
    else
        g_hash_table_add(tally->starts, g_memdup2(&start, sizeof(start)));
}

static const struct profile_frame *frame_of(const struct profile_batch *batch, uint32_t stack) {
    return &batch->frames[batch->stacks[stack].frame];
}

/* Puts the frames from `stack` to its machine frame into `frames`, and returns how many. */
static size_t gather(const struct profile_batch *batch, uint32_t *stack,
                     const struct profile_frame *frames[COMPILED_INLINE_DEPTH_MAX]) {
    size_t count = 0;

    do {
        count = MIN(count, COMPILED_INLINE_DEPTH_MAX - 1);
        frames[count++] = frame_of(batch, *stack);
        *stack = batch->stacks[*stack].parent;
    } while (*stack && frames[count - 1]->walker == PROFILE_WALKER_INLINED);
    return count;
}

/* The innermost locus of the frames, or NULL if nothing names them. */
static const struct locus *locate(struct tally *tally, const struct profile_batch *batch,
                                  const struct copy *copy, const struct profile_frame **frames,
                                  size_t n_frames) {
    const struct profile_frame *machine = frames[n_frames - 1];
    const struct profile_owner *owner = &batch->owners[machine->owner];
    const struct locus *locus = NULL;

    if (copy->native) {
        const struct native_symbol *symbol = native_symbol(copy->native, machine->address);
        const char *name = machine->unnamed && symbol ? symbol->name : owner->name;

        return *name ? loci_add_native(&tally->loci, copy->native, owner->module, name,
                                       machine->address)
                     : NULL;
    }
    for (size_t i = n_frames; i-- && !machine->unnamed;)
        locus = loci_add_frame(&tally->loci, locus, copy->process, &batch->owners[frames[i]->owner],
                               frames[i]);
    return locus;
}

/* A function may be inlined into itself. */
static void add_spot(struct hit *hit, struct spot *spot) {
    for (size_t i = 0; i < hit->n_spots; i++)
        if (hit->spots[i] == spot)
            return;
    hit->spots[hit->n_spots++] = spot;
}

static struct hit *new_hit(struct tally *tally, const struct profile_batch *batch,
                           const struct profile_process *process,
                           const struct profile_frame **frames, size_t n_frames) {
    const struct profile_frame *machine = frames[n_frames - 1];
    struct copy like = describe_copy(tally, process, &batch->owners[machine->owner], machine);
    const struct locus *inner = tally->full ? NULL : locate(tally, batch, &like, frames, n_frames);
    struct hit *hit =
        g_malloc0(sizeof(*hit) + (inner ? inner->depth + 1 : 0) * sizeof(struct spot *));
    uint64_t at = machine->process ? machine->offset : machine->address;

    hit->is_managed = frame_is_managed(machine);
    hit->is_user = machine->tier != PROFILE_TIER_KERNEL;
    hit->is_interrupted = machine->walker == PROFILE_WALKER_REGISTERS;
    hit->function = hit->innermost = inner ? inner->function : NO_FUNCTION;
    for (const struct locus *locus = inner; locus; locus = locus->caller)
        like.host = hit->function = locus->function;
    if (inner && like.address)
        note_start(tally, &like);
    g_array_set_size(tally->verdicts, entries_count(tally->loci.entries));
    g_array_set_size(tally->ranks, entries_count(tally->loci.entries));

    for (const struct locus *locus = inner; locus; locus = locus->caller) {
        like.function = locus->function;
        if (wants(tally, locus))
            add_spot(hit, find_spot(tally, &(struct spot){find_copy(tally, &like), at, inner}));
    }
    tally->full =
        g_hash_table_size(tally->spot_index) + g_hash_table_size(tally->starts) > TALLY_SPOTS_MAX;
    return hit;
}

const struct hit *tally_take_frame(struct tally *tally, const struct profile_batch *batch,
                                   const struct profile_process *process, uint32_t *stack) {
    const struct profile_frame *frames[COMPILED_INLINE_DEPTH_MAX];
    void **hit = &tally->hits->pdata[batch->stacks[*stack].frame];
    size_t n_frames = gather(batch, stack, frames);

    if (frame_is_scope(frames[n_frames - 1]))
        return NULL;
    return *hit ?: (*hit = new_hit(tally, batch, process, frames, n_frames));
}

static void on_batch(void *context, const struct profile_batch *batch) {
    struct tally *tally = context;

    compilations_visitor(tally->compilations).batch(tally->compilations, batch);
    if (batch->new_names)
        g_ptr_array_set_size(tally->hits, 0);
    g_ptr_array_set_size(tally->hits, (int)batch->n_frames);
    path_add_samples(tally, batch);
}

static void on_record(void *context, const struct profile_batch *tables,
                      const struct profile_record *record) {
    struct tally *tally = context;

    compilations_visitor(tally->compilations).record(tally->compilations, tables, record);
}

struct profile_visitor tally_visitor(struct tally *tally) {
    return (struct profile_visitor){on_batch, NULL, tally, on_record, 1U << PROFILE_RECORD_CODE};
}
