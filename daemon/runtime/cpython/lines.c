/* Decodes co_linetable, whose format is the same from 3.11 on. */
#include "daemon/codemap/event.h"
#include "daemon/runtime/cpython/cpython.h"

#define LINES_MAX 65536

/* An entry's first byte: a mark, its form, and the units of bytecode that it covers, less one. */
#define ENTRY_MARK 0x80
#define ENTRY_FORM(byte) ((byte) >> 3 & 15)
#define ENTRY_UNITS(byte) (((byte)&7) + 1U)

/* The forms below these keep the line, and are the high bits of the column. */
enum {
    FORM_ONE_LINE = 10, /* and the next two, which move on by one and two lines */
    FORM_NO_COLUMN = 13,
    FORM_LONG = 14,
    FORM_NOWHERE = 15,
};

#define VARINT_BITS 6
#define VARINT_MORE (1U << VARINT_BITS)

static uint32_t read_varint(struct cursor *table) {
    uint32_t value = 0;

    for (unsigned int shift = 0; shift < 32; shift += VARINT_BITS) {
        uint8_t byte = cursor_u8(table);

        value |= (byte & (VARINT_MORE - 1)) << shift;
        if (!(byte & VARINT_MORE))
            return value;
    }
    table->failed = true;
    return 0;
}

/* Reads what follows an entry's first byte, and moves `line`. Returns the column, from 0. */
static uint32_t read_position(struct cursor *table, unsigned int form, uint32_t *line) {
    uint32_t column = 0;

    if (form < FORM_ONE_LINE) {
        column = form << 3 | cursor_u8(table) >> 4;
    } else if (form < FORM_NO_COLUMN) {
        *line += form - FORM_ONE_LINE;
        column = cursor_u8(table);
        cursor_u8(table); /* the last column */
    } else if (form != FORM_NOWHERE) {
        uint32_t change = read_varint(table);

        *line += change & 1 ? -(change >> 1) : change >> 1;
    }
    if (form == FORM_LONG) {
        read_varint(table); /* the last line */
        column = read_varint(table);
        column -= column > 0; /* this form counts from 1 */
        read_varint(table);
    }
    return column;
}

uint32_t cpython_decode_lines(struct cursor table, struct code *code) {
    GArray *lines = g_array_new(FALSE, FALSE, sizeof(struct code_line));
    struct code_line last = {0};
    uint32_t line = code->owner.line;
    uint32_t first_column = 0;
    uint32_t offset = 0;

    while (cursor_left(&table) && lines->len < LINES_MAX) {
        uint8_t byte = cursor_u8(&table);
        uint32_t column = read_position(&table, ENTRY_FORM(byte), &line);
        uint32_t shown = ENTRY_FORM(byte) == FORM_NOWHERE ? 0 : line;

        if (table.failed || !(byte & ENTRY_MARK))
            break;
        if (shown != last.line) {
            last = (struct code_line){.offset = offset, .line = shown};
            g_array_append_val(lines, last);
        }
        if (column && !first_column)
            first_column = column + 1;
        offset += ENTRY_UNITS(byte);
    }

    /* What the table does not cover has no line. */
    g_array_append_val(lines, ((struct code_line){.offset = offset}));
    code->n_lines = lines->len;
    code->lines = g_realloc_n(g_array_free(lines, FALSE), code->n_lines, sizeof(*code->lines));
    return first_column;
}
