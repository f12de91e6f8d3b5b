#include "daemon/runtime/jsc/inlining.h"

#include "daemon/runtime/jsc/owner.h"
#include "lib/base/cursor.h"

/* A CodeOrigin is a pointer to an InlineCallFrame, or to a pair that starts with one. */
#define ORIGIN_POINTER UINT64_C(0x0000fffffffffff8)
#define ORIGIN_IS_INDIRECT 1
#define INLINED_BLOCK 8
#define INLINED_CALLER 16
#define INLINED_DEPTH_MAX 64
#define INLINEES_MAX 1024

/* A CodeOriginPool: a count of references, then a Vector of the origins of calls. */
#define CALLS_DATA 8
#define CALLS_CAPACITY 16
#define CALLS_SIZE 20
#define CALLS_MAX (1U << 20)

#define EXECUTABLE_REACH 128
#define TABLE_SIZE_MAX (4U << 20)

/* A PCToCodeOriginMap: two streams, with an entry in each for every stretch of code. */
struct address_map {
    uint64_t steps_size;
    uint64_t origins_size;
    uint64_t steps;
    uint64_t origins;
    uint64_t first;
    uint64_t last;
};

struct builder {
    const struct jsc_inlining *from;
    GHashTable *numbers; /* of the inlinees, by their InlineCallFrames */
    GArray *inlinees;
    GArray *lines;
    bool failed;
};

static uint64_t frame_of(struct memory *memory, uint64_t origin) {
    uint64_t pointer = origin & ORIGIN_POINTER;

    return origin & ORIGIN_IS_INDIRECT ? jsc_field(memory, pointer, 0) : pointer;
}

static bool is_block(const struct jsc_inlining *from, uint64_t cell) {
    return jsc_has_type(jsc_field(from->memory, cell, 0), from->layout->block_type);
}

static bool holds(struct memory *memory, uint64_t object, size_t reach, uint64_t word) {
    for (size_t offset = JSC_WORD; offset < reach; offset += JSC_WORD)
        if (jsc_field(memory, object, offset) == word)
            return true;
    return false;
}

/*
 * No sample has vouched for an inlined function, and dead code keeps nothing alive. A block in a
 * reused cell is younger than the code, and a reused executable does not lead back to the block.
 */
static bool was_inlined(const struct jsc_inlining *from, const struct jsc_block *inlined) {
    struct memory *memory = from->memory;
    uint8_t born = from->layout->block_born;

    if (jsc_field(memory, inlined->address, born) > jsc_field(memory, from->block->address, born))
        return false;
    if (holds(memory, inlined->executable, EXECUTABLE_REACH, inlined->address))
        return true;
    for (size_t offset = JSC_WORD; offset < EXECUTABLE_REACH; offset += JSC_WORD) {
        uint64_t optimized = jsc_field(memory, inlined->executable, offset);

        if (is_block(from, optimized) &&
            holds(memory, optimized, from->layout->block_last, inlined->address))
            return true;
    }
    return false;
}

/* Returns the number of the inlinee, or 0 for the code's own function. */
static uint32_t add_inlinee(struct builder *builder, uint64_t frame, int depth) {
    const struct jsc_inlining *from = builder->from;
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(builder->numbers, (void *)frame));

    if (number || !frame || builder->failed)
        return number;

    struct jsc_block block = {jsc_field(from->memory, frame, INLINED_BLOCK)};
    uint64_t caller = frame_of(from->memory, jsc_field(from->memory, frame, INLINED_CALLER));
    builder->failed = depth > INLINED_DEPTH_MAX || builder->inlinees->len >= INLINEES_MAX ||
                      !jsc_identify(from->memory, from->layout, &block) ||
                      !was_inlined(from, &block);

    struct code_inlinee inlinee = {.parent = add_inlinee(builder, caller, depth + 1)};
    bool is_top_level;
    if (builder->failed)
        return 0;
    builder->failed = !jsc_read_owner(from->memory, from->layout, from->bun, &block, &inlinee.owner,
                                      &is_top_level);
    g_array_append_val(builder->inlinees, inlinee);
    g_hash_table_insert(builder->numbers, (void *)frame, GUINT_TO_POINTER(builder->inlinees->len));
    return builder->inlinees->len;
}

static void add_stretch(struct builder *builder, uint64_t offset, uint64_t frame) {
    struct code_line line = {(uint32_t)offset, .inlinee = add_inlinee(builder, frame, 0)};
    GArray *lines = builder->lines;

    if (line.inlinee !=
        (lines->len ? g_array_index(lines, struct code_line, lines->len - 1).inlinee : 0))
        g_array_append_val(lines, line);
}

static struct builder start(const struct jsc_inlining *from) {
    return (struct builder){from, g_hash_table_new(NULL, NULL),
                            g_array_new(FALSE, FALSE, sizeof(struct code_inlinee)),
                            g_array_new(FALSE, FALSE, sizeof(struct code_line))};
}

/* The code takes the inlinees in any case, to release them. Without lines they are not used. */
static void finish(struct builder *builder) {
    struct code *code = builder->from->code;

    code->n_inlinees = (uint16_t)builder->inlinees->len;
    code->inlinees = (struct code_inlinee *)g_array_free(builder->inlinees, FALSE);
    code->n_lines = builder->failed ? 0 : builder->lines->len;
    code->lines = (struct code_line *)g_array_free(builder->lines, builder->failed);
    g_hash_table_unref(builder->numbers);
}

/* Sets *frame to the InlineCallFrame of that call, or 0. */
static bool read_call(struct memory *memory, uint64_t calls, uint32_t index, uint64_t *frame) {
    uint32_t size = jsc_field32(memory, calls, CALLS_SIZE);
    uint32_t capacity = jsc_field32(memory, calls, CALLS_CAPACITY);

    if (index >= size || size > capacity || capacity > CALLS_MAX)
        return false;
    *frame =
        frame_of(memory, jsc_field(memory, jsc_field(memory, calls, CALLS_DATA), index * JSC_WORD));
    return true;
}

/* A table is known by its first call from an inlined function. */
static uint64_t find_call(const struct jsc_inlining *from, uint32_t index) {
    struct memory *memory = from->memory;
    uint16_t *known = &from->tables->calls;

    for (int offset = *known; offset < (*known ? *known + 1 : JSC_CODE_SIZE_MAX);
         offset += JSC_WORD) {
        uint64_t frame;

        if (read_call(memory, jsc_field(memory, from->block->code, offset), index, &frame) &&
            is_block(from, jsc_field(memory, frame, INLINED_BLOCK))) {
            *known = (uint16_t)offset;
            return frame;
        }
    }
    return 0;
}

void jsc_read_call(const struct jsc_inlining *inlining, uint32_t index, uint32_t offset) {
    struct builder builder = start(inlining);

    add_stretch(&builder, offset, find_call(inlining, index));
    add_stretch(&builder, offset + 1, 0);
    finish(&builder);
}

/* It is known by its bounds, and by its first step, which is from address 0. */
static bool find_addresses(const struct jsc_inlining *from, struct address_map *map) {
    struct memory *memory = from->memory;
    struct jsc_range range = from->block->range;
    uint16_t *known = &from->tables->addresses;

    for (int offset = *known; offset < (*known ? *known + 1 : JSC_CODE_SIZE_MAX);
         offset += JSC_WORD) {
        uint64_t address = jsc_field(memory, from->block->code, offset);

        if (jsc_in(range, jsc_field(memory, address, offsetof(struct address_map, first))) &&
            memory_read(memory, address, map, sizeof(*map)) && jsc_in(range, map->last) &&
            MAX(map->steps_size, map->origins_size) <= TABLE_SIZE_MAX &&
            jsc_peek(memory, map->steps + 1, JSC_WORD) == map->first) {
            *known = (uint16_t)offset;
            return true;
        }
        memory->failed = memory->allowance < 0;
    }
    return false;
}

/* A difference is one byte, or a zero and then a word. */
static uint64_t take_difference(struct cursor *cursor) {
    return cursor_u8(cursor) ?: cursor_u64(cursor);
}

void jsc_read_addresses(const struct jsc_inlining *inlining) {
    struct jsc_range range = inlining->block->range;
    struct address_map map;

    if (!find_addresses(inlining, &map))
        return;

    g_autofree void *step_bytes = memory_copy(inlining->memory, map.steps, map.steps_size);
    g_autofree void *origin_bytes = memory_copy(inlining->memory, map.origins, map.origins_size);
    if (!step_bytes || !origin_bytes)
        return;

    struct cursor steps = cursor_over(step_bytes, map.steps_size);
    struct cursor origins = cursor_over(origin_bytes, map.origins_size);
    struct builder builder = start(inlining);
    for (uint64_t address = 0; cursor_left(&steps) && !builder.failed;) {
        uint64_t step = take_difference(&steps);

        address += step;
        take_difference(&origins); /* in the bytecode */
        uint64_t frame = cursor_u8(&origins) ? cursor_u64(&origins) : 0;
        builder.failed =
            steps.failed || origins.failed || step > address || address - range.start > range.size;
        /* The last entry only ends the one before it. */
        add_stretch(&builder, address - range.start, cursor_left(&steps) ? frame : 0);
    }
    builder.failed |= cursor_left(&origins) > 0;
    finish(&builder);
}
