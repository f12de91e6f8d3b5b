#include "daemon/runtime/v8/maglev.h"

#include "daemon/runtime/v8/heap.h"
#include "lib/base/order.h"

#define ANCHORS_MAX 8192

/* The header of a safepoint table. The format holds the widths of an entry's fields. */
#define SAFEPOINTS_COUNT 4
#define SAFEPOINTS_ENTRIES 16
#define FORMAT_HAS_EXITS 1
#define FORMAT_REGISTERS_SHIFT 1
#define FORMAT_OFFSET_SHIFT 4
#define FORMAT_EXIT_SHIFT 7
#define FORMAT_WIDTH_MASK 7

/* x86-64 */
#define JUMP_IF_MASK 0xf0ff
#define JUMP_IF 0x800f
#define JUMP 0xe9
#define JUMP_SHORT 0xeb
#define SHORT_SIGN 0x80

static uint32_t exit_offset(struct v8_exits exits, uint32_t exit) {
    return exits.start + exit * V8_EXIT_SIZE;
}

GArray *v8_maglev_calls(GBytes *metadata, struct v8_exits exits) {
    GArray *anchors = g_array_new(FALSE, FALSE, sizeof(struct v8_anchor));
    struct cursor table = v8_cursor(metadata);

    cursor_seek(&table, SAFEPOINTS_COUNT);
    uint32_t count = cursor_u32(&table);
    uint32_t format = cursor_u32(&table);
    size_t offset_width = format >> FORMAT_OFFSET_SHIFT & FORMAT_WIDTH_MASK;

    cursor_seek(&table, SAFEPOINTS_ENTRIES);
    for (uint32_t i = 0; format & FORMAT_HAS_EXITS && i < MIN(count, ANCHORS_MAX); i++) {
        uint32_t end = (uint32_t)cursor_uint(&table, offset_width);
        /* These two are stored plus one. */
        uint32_t exit =
            (uint32_t)cursor_uint(&table, format >> FORMAT_EXIT_SHIFT & FORMAT_WIDTH_MASK) - 1;
        uint32_t target = (uint32_t)cursor_uint(&table, offset_width) - 1;

        cursor_bytes(&table, 1 + (format >> FORMAT_REGISTERS_SHIFT & FORMAT_WIDTH_MASK));
        if (table.failed)
            break;
        if (exit - exits.n_eager < exits.n_lazy && target == exit_offset(exits, exit) &&
            end <= exits.start)
            g_array_append_val(anchors, ((struct v8_anchor){end, exit}));
    }
    return anchors;
}

/* Whether a jump starts at the cursor, which then is past it. */
static bool take_jump(struct cursor *code, int64_t *target) {
    uint8_t opcode = cursor_u8(code);
    int64_t distance;

    if (opcode == JUMP_SHORT)
        distance = (cursor_u8(code) ^ SHORT_SIGN) - SHORT_SIGN;
    else if (opcode == JUMP || ((opcode | cursor_u8(code) << 8) & JUMP_IF_MASK) == JUMP_IF)
        distance = (int32_t)cursor_u32(code);
    else
        return false;
    *target = (int64_t)code->offset + distance;
    return !code->failed && *target >= 0;
}

static int compare_anchors(const void *a, const void *b) {
    const struct v8_anchor *one = a, *other = b;

    return ascending(one->end, other->end);
}

/*
 * Every byte is tried as an instruction, since little else looks like a jump to an exit. A jump
 * backwards closes a loop, so what leads up to it belongs with the anchor before, not the next.
 */
void v8_maglev_add_checks(GArray *anchors, GBytes *instructions, struct v8_exits exits) {
    const uint32_t as_before = UINT32_MAX;
    struct cursor code = v8_cursor(instructions);

    for (; code.offset < MIN(code.size, exits.start) && anchors->len < ANCHORS_MAX; code.offset++) {
        struct cursor jump = code;
        int64_t target;

        if (!take_jump(&jump, &target) || jump.offset > exits.start)
            continue;

        struct v8_anchor anchor = {(uint32_t)jump.offset,
                                   (uint32_t)((target - exits.start) / V8_EXIT_SIZE)};
        if (target < (int64_t)code.offset)
            anchor.exit = as_before;
        else if (anchor.exit >= exits.n_eager || target != exit_offset(exits, anchor.exit))
            continue;
        g_array_append_val(anchors, anchor);
    }
    g_array_sort(anchors, compare_anchors);

    guint first = 0;
    while (first < anchors->len &&
           g_array_index(anchors, struct v8_anchor, first).exit == as_before)
        first++;
    g_array_remove_range(anchors, 0, first);
    for (guint i = 1; i < anchors->len; i++) {
        struct v8_anchor *anchor = &g_array_index(anchors, struct v8_anchor, i);

        if (anchor->exit == as_before)
            anchor->exit = anchor[-1].exit;
    }
}

/* A translation is a list of operations, each an opcode and its operands. */
enum {
    INTERPRETED_FRAMES = 2,
    JAVASCRIPT_FRAMES = 4, /* the others are those of builtins */
    BEGIN = 14,
    BEGIN_WITH_FEEDBACK,
    MATCH = 44, /* so many are as in an earlier translation; a higher opcode holds the number */
};

static const uint8_t operand_counts[MATCH] = {6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3,
                                              3, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
                                              1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2};

#define OPERANDS_MAX 6
#define OPERATIONS_MAX 4096

struct operation {
    uint8_t opcode;
    uint32_t operands[OPERANDS_MAX];
};

struct translation {
    struct cursor own;
    struct cursor earlier; /* kept in step */
    uint64_t matching;
};

static struct operation take_operation(struct cursor *bytes) {
    struct operation operation = {cursor_u8(bytes)};

    bytes->failed |= operation.opcode >= MATCH;
    for (size_t i = 0; !bytes->failed && i < operand_counts[operation.opcode]; i++)
        operation.operands[i] = (uint32_t)cursor_uleb(bytes);
    return operation;
}

static bool next_operation(struct translation *from, struct operation *operation) {
    struct cursor ahead = from->own;
    uint8_t opcode = cursor_u8(&ahead);

    if (!from->matching && opcode >= MATCH) {
        from->matching = opcode == MATCH ? cursor_uleb(&ahead) : opcode - (MATCH + 1U);
        from->own = ahead;
    }
    *operation = take_operation(&from->earlier);
    if (from->matching) {
        from->matching--;
        return !from->earlier.failed;
    }
    *operation = take_operation(&from->own);
    return !from->own.failed;
}

static int32_t with_sign(uint32_t operand) {
    return operand & 1 ? -(int32_t)(operand >> 1) : (int32_t)(operand >> 1);
}

size_t v8_maglev_frames(GBytes *translations, uint32_t index,
                        struct v8_frame_state frames[V8_INLINE_DEPTH_MAX]) {
    struct translation from = {v8_cursor(translations), v8_cursor(translations)};
    size_t count = 0;

    cursor_seek(&from.own, index);
    struct operation operation = take_operation(&from.own);
    if (operation.opcode != BEGIN && operation.opcode != BEGIN_WITH_FEEDBACK)
        return 0;
    cursor_seek(&from.earlier, (uint64_t)index - operation.operands[0]);
    take_operation(&from.earlier);

    int32_t left = with_sign(operation.operands[2]);
    for (size_t i = 0; left > 0; i++) {
        if (i == OPERATIONS_MAX || count == V8_INLINE_DEPTH_MAX ||
            !next_operation(&from, &operation))
            return 0;
        left -= operation.opcode < JAVASCRIPT_FRAMES;
        if (operation.opcode < INTERPRETED_FRAMES)
            frames[count++] = (struct v8_frame_state){with_sign(operation.operands[0]),
                                                      with_sign(operation.operands[1])};
    }
    return count;
}
