#include "daemon/runtime/v8/positions.h"

/* A SourcePosition, from the lowest bit. Both numbers are stored plus one. */
#define POSITION_EXTERNAL 1 /* it is a line of V8's own source */
#define POSITION_SHIFT 1
#define POSITION_MASK ((1U << 30) - 1)
#define INLINING_SHIFT 31

/* The first bytecodes are prefixes, which choose the next scale and the one after it. */
#define BYTECODE_PREFIXES 2

static GArray *positions_new(void) {
    return g_array_new(FALSE, FALSE, sizeof(struct v8_position));
}

struct v8_position v8_position_unpack(uint64_t bits) {
    int32_t position = (int32_t)(bits >> POSITION_SHIFT & POSITION_MASK) - 1;

    return (struct v8_position){.position = bits & POSITION_EXTERNAL ? -1 : position,
                                .inlining = (uint16_t)(bits >> INLINING_SHIFT)};
}

GArray *v8_positions_decode(const struct v8_build *build, GBytes *table, uint32_t bias) {
    struct cursor bytes = v8_cursor(table);
    /* An entry takes two bytes or more, but for a last one that is not sound. */
    GArray *positions =
        g_array_set_size(positions_new(), MIN(bytes.size / 2, V8_POSITIONS_MAX) + 1);
    guint count = 0;
    int64_t offset = (int64_t)bias - 1;
    uint64_t bits = 0;

    while (cursor_left(&bytes)) {
        offset += (uint32_t)(cursor_uleb(&bytes) >> build->position_flag_bits);

        uint64_t zigzag = cursor_uleb(&bytes);
        bits += zigzag >> 1 ^ -(zigzag & 1);

        bool is_sound = !bytes.failed && offset < UINT32_MAX && count < V8_POSITIONS_MAX;
        struct v8_position entry = v8_position_unpack(is_sound ? bits : 0);
        entry.offset = (uint32_t)CLAMP(offset, 0, UINT32_MAX);
        g_array_index(positions, struct v8_position, count++) = entry;
        if (!is_sound)
            break;
    }
    return g_array_set_size(positions, count);
}

GArray *v8_positions_read(const struct v8_heap *heap, uint64_t object, uint64_t offset,
                          uint32_t bias) {
    if (!object)
        return positions_new();

    uint64_t array = v8_field(heap, object, offset);
    g_autoptr(GBytes) table = v8_bytes(heap, array);
    v8_require(heap, v8_field(heap, object, offset) == array);

    GArray *positions = v8_positions_decode(heap->build, table, bias);
    v8_charge(heap, positions->len * sizeof(struct v8_position));
    return positions;
}

struct v8_position v8_positions_find(const GArray *positions, uint32_t offset) {
    struct v8_position found = v8_position_unpack(0);

    for (size_t low = 0, high = positions->len; low < high;) {
        size_t middle = (low + high) / 2;
        const struct v8_position *entry = &g_array_index(positions, struct v8_position, middle);

        if (entry->offset <= offset) {
            found = *entry;
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    found.offset = offset;
    return found;
}

static void skip_bytecode(const struct v8_build *build, struct cursor *bytecode) {
    size_t opcode = cursor_u8(bytecode);
    size_t scale = 0;

    if (opcode < BYTECODE_PREFIXES) {
        scale = opcode + 1;
        opcode = cursor_u8(bytecode);
    }

    size_t size = opcode < build->n_bytecodes
                      ? build->bytecode_sizes[scale * build->n_bytecodes + opcode]
                      : 0;
    bytecode->failed |= !size;
    cursor_bytes(bytecode, size - 1);
}

GArray *v8_positions_of_baseline(const struct v8_build *build, const GArray *positions,
                                 GBytes *bytecode, GBytes *table) {
    GArray *machine = positions_new();
    struct cursor bytecodes = v8_cursor(bytecode);
    struct cursor sizes = v8_cursor(table);
    uint64_t offset = cursor_uleb(&sizes); /* the prologue's */
    int32_t latest = -1;
    struct v8_position entry = v8_position_unpack(0);
    guint next = 0;

    while (cursor_left(&bytecodes) && offset < UINT32_MAX && !sizes.failed) {
        while (next < positions->len &&
               g_array_index(positions, struct v8_position, next).offset <= bytecodes.offset + 1)
            entry = g_array_index(positions, struct v8_position, next++);
        entry.offset = (uint32_t)offset;
        if (entry.position != latest)
            g_array_append_val(machine, entry);
        latest = entry.position;
        skip_bytecode(build, &bytecodes);
        offset += (uint32_t)cursor_uleb(&sizes);
    }
    if (bytecodes.failed || sizes.failed || cursor_left(&bytecodes) || cursor_left(&sizes))
        g_array_set_size(machine, 0);
    return machine;
}
