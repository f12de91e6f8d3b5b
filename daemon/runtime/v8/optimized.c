/* Reads optimized code: what is inlined into it, and where each part of it comes from. */
#include "daemon/runtime/v8/maglev.h"
#include "daemon/runtime/v8/reading.h"

#define DEOPT_TRANSLATIONS 16
#define INLININGS_MAX 1024
#define FIRST_LITERALS 40U

/* Deoptimization data, in words from its optimization id. */
enum {
    DEOPT_OSR_OFFSET = -2,
    DEOPT_SHARED = 1,
    DEOPT_INLININGS,
    DEOPT_EXITS_START,
    DEOPT_N_EAGER,
    DEOPT_N_LAZY,
    DEOPT_ENTRIES,
};

struct deopt_entry {
    uint64_t bytecode_offset;
    uint64_t translation;
    uint64_t return_offset; /* in Maglev's code, that of the exit */
};

struct inlining {
    uint64_t call;   /* a SourcePosition */
    int32_t literal; /* or -1 for the function that was compiled */
};

struct optimized {
    struct v8_reading *reading;
    const struct v8_heap *heap;
    uint64_t code;
    uint64_t data;
    uint64_t shared;
    struct v8_exits exits;
    const struct deopt_entry *entries; /* one for each exit */
    uint64_t literals;
    uint32_t n_first_literals;
    uint64_t first_literals[FIRST_LITERALS]; /* inlined functions come first */
};

static uint64_t deopt_offset(const struct v8_heap *heap, int index) {
    return (uint64_t)heap->build->layout.deopt_id + (uint64_t)index * V8_WORD;
}

static uint32_t deopt_number(const struct v8_heap *heap, uint64_t data, int index) {
    return (uint32_t)v8_field_smi(heap, data, deopt_offset(heap, index));
}

static uint64_t function_in_literal(const struct optimized *from, int32_t literal) {
    if ((uint32_t)literal < from->n_first_literals)
        return from->first_literals[literal] & ~(uint64_t)V8_WEAK_TAG;
    return v8_element(from->heap, from->literals, (uint32_t)literal) & ~(uint64_t)V8_WEAK_TAG;
}

static void read_first_literals(struct optimized *from) {
    const struct v8_heap *heap = from->heap;

    from->literals = v8_field(heap, from->data, heap->build->deopt_literals);
    from->n_first_literals =
        MIN((uint32_t)v8_field_smi(heap, from->literals, V8_ARRAY_LENGTH), FIRST_LITERALS);
    memory_read(heap->memory, from->literals - V8_TAG + V8_ARRAY_DATA, from->first_literals,
                from->n_first_literals * sizeof(uint64_t));
}

static void read_inlinees(const struct optimized *from) {
    const struct v8_heap *heap = from->heap;
    g_autoptr(GBytes) bytes =
        v8_bytes(heap, v8_field(heap, from->data, deopt_offset(heap, DEOPT_INLININGS)));
    const struct inlining *inlinings = g_bytes_get_data(bytes, NULL);

    for (size_t i = 0; i < MIN(g_bytes_get_size(bytes) / sizeof(*inlinings), INLININGS_MAX); i++) {
        int32_t literal = inlinings[i].literal;

        if (!v8_reading_add_inlinee(
                from->reading, literal == -1 ? from->shared : function_in_literal(from, literal),
                v8_position_unpack(inlinings[i].call)))
            return;
    }
}

/* Which inlinee that call makes. `known` has a struct inlining for each so far. */
static uint32_t inlinee_of(const struct optimized *from, GArray *known, struct v8_position call,
                           int32_t literal) {
    struct inlining wanted = {(uint64_t)call.inlining << 32 | (uint32_t)call.position, literal};

    for (guint i = 0; i < known->len; i++)
        if (g_array_index(known, struct inlining, i).call == wanted.call &&
            g_array_index(known, struct inlining, i).literal == literal)
            return i + 1;
    if (known->len == INLININGS_MAX ||
        !v8_reading_add_inlinee(from->reading, function_in_literal(from, literal), call))
        return 0;
    g_array_append_val(known, wanted);
    return known->len;
}

static struct v8_position position_of_exit(const struct optimized *from, GArray *known,
                                           GBytes *translations, uint32_t exit) {
    struct v8_frame_state frames[V8_INLINE_DEPTH_MAX];
    size_t count =
        v8_maglev_frames(translations, (uint32_t)v8_smi(from->entries[exit].translation), frames);
    struct v8_position at = v8_position_unpack(0);

    for (size_t i = 0; i < count; i++) {
        uint32_t inlinee = i ? inlinee_of(from, known, at, frames[i].literal) : 0;
        if (i && !inlinee)
            break;

        const GArray *positions =
            v8_function_positions(v8_reading_function(from->reading, inlinee), from->heap);
        at = v8_positions_find(positions, (uint32_t)frames[i].bytecode_offset + 1);
        at.inlining = inlinee;
    }
    return at;
}

/* Returns the calls. Where V8 gives no positions, it makes them from the calls and the checks. */
static GArray *read_maglev(const struct optimized *from, GArray *positions) {
    const struct v8_heap *heap = from->heap;
    uint64_t sizes = v8_field(heap, from->code, heap->build->layout.code_size);
    uint64_t start = from->reading->code->start;
    g_autoptr(GBytes) metadata = v8_copy_bytes(heap, start + (uint32_t)sizes, sizes >> 32);
    GArray *calls = v8_maglev_calls(metadata, from->exits);

    if (!heap->build->maglev_by_exits)
        return calls;

    g_autoptr(GBytes) instructions = v8_copy_bytes(heap, start, (uint32_t)sizes);
    g_autoptr(GBytes) translations = v8_bytes(heap, v8_field(heap, from->data, DEOPT_TRANSLATIONS));
    g_autoptr(GArray) known = g_array_new(FALSE, FALSE, sizeof(struct inlining));
    g_autoptr(GArray) anchors = g_array_copy(calls);
    uint32_t offset = 0;

    v8_maglev_add_checks(anchors, instructions, from->exits);
    for (guint i = 0; i < anchors->len && !heap->memory->failed; i++) {
        struct v8_anchor anchor = g_array_index(anchors, struct v8_anchor, i);
        struct v8_position position = position_of_exit(from, known, translations, anchor.exit);

        position.offset = offset;
        g_array_append_val(positions, position);
        offset = anchor.end;
    }
    return calls;
}

static GArray *turbofan_calls(const struct optimized *from) {
    GArray *calls = g_array_new(FALSE, FALSE, sizeof(struct v8_anchor));

    for (uint32_t exit = from->exits.n_eager; calls->len < from->exits.n_lazy; exit++) {
        struct v8_anchor call = {(uint32_t)v8_smi(from->entries[exit].return_offset), exit};

        g_array_append_val(calls, call);
    }
    return calls;
}

/*
 * When code is deoptimized while a call is under way, that call is made to return to its exit.
 * The frame is still at the call, for as long as that lasts.
 */
static void add_exits(struct v8_exits exits, const GArray *calls, GArray *positions) {
    while (positions->len &&
           g_array_index(positions, struct v8_position, positions->len - 1).offset >= exits.start)
        g_array_set_size(positions, positions->len - 1);
    if (!positions->len)
        return;
    g_array_append_val(positions, ((struct v8_position){exits.start, -1}));
    for (guint i = 0; i < calls->len; i++) {
        struct v8_anchor call = g_array_index(calls, struct v8_anchor, i);
        /* A frame's address is one byte before its return address. */
        struct v8_position position = v8_positions_find(positions, call.end - 1);

        position.offset = MAX(exits.start + call.exit * V8_EXIT_SIZE - 1, exits.start);
        g_array_append_val(positions, position);
    }
}

/* The deoptimization data of a Code, which must be the one that the key stands for. */
static uint64_t confirm_optimized(const struct v8_reading *reading, uint64_t object) {
    const struct v8_heap *heap = &reading->heap;
    const struct v8_layout *layout = &heap->build->layout;
    uint64_t data = v8_field(heap, v8_as(heap, object, V8_CODE), layout->code_deopt_data);

    v8_as(heap, data, V8_DEOPT_DATA);
    v8_require(heap, v8_field_u32(heap, object, layout->code_size) == reading->key.size &&
                         (uint32_t)v8_field_smi(heap, data, V8_ARRAY_LENGTH) == reading->key.part &&
                         deopt_number(heap, data, 0) == reading->key.id);
    return data;
}

static void read_lines(struct optimized *from) {
    const struct v8_heap *heap = from->heap;
    uint64_t n_exits = (uint64_t)from->exits.n_eager + from->exits.n_lazy;

    if (n_exits > V8_POSITIONS_MAX)
        return;

    g_autofree struct deopt_entry *entries =
        memory_copy(heap->memory, from->data - V8_TAG + deopt_offset(heap, DEOPT_ENTRIES),
                    n_exits * sizeof(*entries));
    if (!entries)
        return;
    from->entries = entries;
    read_first_literals(from);

    bool is_maglev = V8_KEY_TIER(from->reading->key) == V8_TIER_MAGLEV;
    g_autoptr(GArray) positions =
        v8_positions_read(heap, from->code, heap->build->code_positions, 0);
    if (!is_maglev || !heap->build->maglev_by_exits)
        read_inlinees(from);

    g_autoptr(GArray) calls = is_maglev ? read_maglev(from, positions) : turbofan_calls(from);
    add_exits(from->exits, calls, positions);
    /* A collection may have moved any of it meanwhile. */
    uint64_t start = from->reading->code->start;
    v8_reading_set_range(from->reading, from->code);
    if (v8_require(heap, from->reading->code->start == start &&
                             confirm_optimized(from->reading, from->code) == from->data))
        v8_reading_set_lines(from->reading, positions);
}

void v8_read_optimized(struct v8_reading *reading, uint64_t object) {
    const struct v8_heap *heap = &reading->heap;
    uint64_t data = confirm_optimized(reading, object);
    uint64_t shared = v8_field(heap, data, deopt_offset(heap, DEOPT_SHARED));

    if (v8_is(heap, shared, V8_SHARED_WRAPPER))
        shared = v8_field(heap, shared, V8_WRAPPER_SHARED);
    if (!v8_reading_set_owner(reading, shared))
        return;
    v8_reading_set_range(reading, object);
    reading->code->osr = deopt_number(heap, data, DEOPT_OSR_OFFSET) != UINT32_MAX;

    struct v8_exits exits = {deopt_number(heap, data, DEOPT_EXITS_START),
                             deopt_number(heap, data, DEOPT_N_EAGER),
                             deopt_number(heap, data, DEOPT_N_LAZY)};
    read_lines(&(struct optimized){reading, heap, object, data, shared, exits});
}
