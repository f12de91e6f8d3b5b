/* A Code's source map is a small program that enters and leaves inlined functions as it goes. */
#include "daemon/runtime/dart/function.h"
#include "lib/base/cursor.h"

#define SOURCE_MAP_SIZE_MAX (1 << 20)
#define INLINEES_MAX 4096
#define DEPTH_MAX 64
#define OPERATION_BITS 3
#define DIGIT_BITS 7
#define LAST_DIGIT 128 /* and above */
#define LAST_DIGIT_ZERO 192
#define POSITION_PROLOGUE (-12)

enum operation {
    MOVE_POSITION,
    ADVANCE,
    ENTER_FUNCTION,
    LEAVE_FUNCTION,
    NOTE_NULL_CHECK,
};

struct level {
    uint32_t inlinee;
    int32_t position;
    const GArray *line_starts;
};

struct decoder {
    struct dart_reading *reading;
    uint64_t functions; /* an array */
    GArray *lines;
    GArray *inlinees;
    GPtrArray *line_starts; /* for each inlinee */
    GHashTable *by_number;  /* the latest inlinee that was made for a member of `functions` */
    struct level levels[DEPTH_MAX];
    size_t depth;
    uint64_t offset;
};

static int32_t read_number(struct cursor *map) {
    uint32_t value = 0;

    for (unsigned shift = 0; shift < 32 && !map->failed; shift += DIGIT_BITS) {
        uint32_t digit = cursor_u8(map);

        if (digit >= LAST_DIGIT)
            return (int32_t)(value | (digit - LAST_DIGIT_ZERO) << shift);
        value |= digit << shift;
    }
    map->failed = true;
    return 0;
}

/* The code of one call comes in many pieces, which share an inlinee. */
static uint32_t find_inlinee(struct decoder *decoder, uint32_t number, struct code_inlinee call) {
    struct memory *memory = decoder->reading->memory;
    uint32_t known =
        GPOINTER_TO_UINT(g_hash_table_lookup(decoder->by_number, GUINT_TO_POINTER(number)));
    const struct code_inlinee *latest =
        known ? &g_array_index(decoder->inlinees, struct code_inlinee, known - 1) : NULL;

    if (latest && latest->parent == call.parent && latest->call_line == call.call_line &&
        latest->call_column == call.call_column)
        return known;
    if (decoder->inlinees->len == INLINEES_MAX ||
        number >= dart_count(memory, dart_expect(memory, decoder->functions, DART_ARRAY),
                             DART_ARRAY_LENGTH))
        return 0;

    uint64_t function =
        dart_word(memory, decoder->functions + number * sizeof(uint64_t), DART_ARRAY_DATA);
    g_ptr_array_add(decoder->line_starts,
                    (void *)dart_read_function(decoder->reading, function, &call.owner));
    g_array_append_val(decoder->inlinees, call);
    g_hash_table_insert(decoder->by_number, GUINT_TO_POINTER(number),
                        GUINT_TO_POINTER(decoder->inlinees->len));
    return decoder->inlinees->len;
}

static bool enter(struct decoder *decoder, uint32_t number) {
    const struct level *caller = &decoder->levels[decoder->depth];
    struct code_inlinee call = {.parent = caller->inlinee};

    dart_locate(caller->line_starts, caller->position, &call.call_line, &call.call_column);

    uint32_t inlinee = decoder->depth + 1 < DEPTH_MAX ? find_inlinee(decoder, number, call) : 0;
    if (inlinee)
        decoder->levels[++decoder->depth] =
            (struct level){inlinee, POSITION_PROLOGUE, decoder->line_starts->pdata[inlinee - 1]};
    return inlinee;
}

static bool advance(struct decoder *decoder, uint32_t size) {
    const struct level *level = &decoder->levels[decoder->depth];
    struct code_line line = {(uint32_t)decoder->offset, .inlinee = level->inlinee};

    dart_locate(level->line_starts, level->position, &line.line, &line.column);
    if (size)
        g_array_append_val(decoder->lines, line);
    decoder->offset += size;
    return decoder->offset <= decoder->reading->code->size;
}

static bool run(struct decoder *decoder, enum operation operation, int32_t argument) {
    int32_t *position = &decoder->levels[decoder->depth].position;

    switch (operation) {
    case MOVE_POSITION:
        *position = (int32_t)((uint32_t)*position + (uint32_t)argument);
        return true;
    case ADVANCE:
        return advance(decoder, (uint32_t)argument);
    case ENTER_FUNCTION:
        return enter(decoder, (uint32_t)argument);
    case LEAVE_FUNCTION:
        return decoder->depth && decoder->depth--;
    default:
        return operation == NOTE_NULL_CHECK;
    }
}

/* From the first thing that makes no sense or passes a limit, the code has no lines. */
static void run_all(struct decoder *decoder, struct cursor map) {
    while (cursor_left(&map) && !decoder->reading->memory->failed) {
        int32_t number = read_number(&map);

        if (map.failed ||
            !run(decoder, number & ((1 << OPERATION_BITS) - 1), number >> OPERATION_BITS))
            break;
    }
    if (decoder->offset < decoder->reading->code->size)
        g_array_append_val(decoder->lines, (struct code_line){(uint32_t)decoder->offset});
}

void dart_read_lines(struct dart_reading *reading, uint64_t code, const GArray *line_starts) {
    struct memory *memory = reading->memory;
    uint64_t functions = dart_word(memory, code, DART_CODE_INLINED);
    uint64_t map = dart_word(memory, code, DART_CODE_SOURCE_MAP);

    if (dart_class_id(memory, map) != DART_SOURCE_MAP)
        return;

    uint64_t size = dart_word(memory, map, DART_SOURCE_MAP_SIZE);
    size = MIN(size, SOURCE_MAP_SIZE_MAX);
    g_autofree void *bytes = memory_copy(memory, map - DART_TAG + DART_SOURCE_MAP_DATA, size);
    g_autoptr(GPtrArray) starts = g_ptr_array_new();
    g_autoptr(GHashTable) by_number = g_hash_table_new(NULL, NULL);
    struct decoder decoder = {reading,
                              functions,
                              g_array_new(FALSE, FALSE, sizeof(struct code_line)),
                              g_array_new(FALSE, FALSE, sizeof(struct code_inlinee)),
                              starts,
                              by_number,
                              {{0, POSITION_PROLOGUE, line_starts}}};

    run_all(&decoder, cursor_over(bytes, bytes ? size : 0));
    reading->code->n_lines = decoder.lines->len;
    reading->code->lines = (void *)g_array_free(decoder.lines, FALSE);
    reading->code->n_inlinees = (uint16_t)decoder.inlinees->len;
    reading->code->inlinees = (void *)g_array_free(decoder.inlinees, FALSE);
}
