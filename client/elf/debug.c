#include "client/elf/debug.h"

#include <dwarf.h>

#include "lib/base/text.h"
#include "lib/profile/columns.h"

#define DWARF_VERSION 4

const char *const debug_section_names[DEBUG_SECTION_COUNT] = {
    [DEBUG_ABBREV] = ".debug_abbrev",
    [DEBUG_INFO] = ".debug_info",
    [DEBUG_LINE] = ".debug_line",
    [DEBUG_RANGES] = ".debug_ranges",
};

enum abbreviation {
    ABBREV_UNIT = 1,
    ABBREV_FUNCTION,
    ABBREV_INLINED
};

/* clang-format off */
static const uint8_t abbreviations[] = {
    ABBREV_UNIT, DW_TAG_compile_unit, DW_CHILDREN_yes,
    DW_AT_name, DW_FORM_string, DW_AT_language, DW_FORM_data1, DW_AT_low_pc, DW_FORM_addr,
    DW_AT_high_pc, DW_FORM_udata, DW_AT_stmt_list, DW_FORM_sec_offset, 0, 0,
    ABBREV_FUNCTION, DW_TAG_subprogram, DW_CHILDREN_yes,
    DW_AT_name, DW_FORM_string, DW_AT_low_pc, DW_FORM_addr, DW_AT_high_pc, DW_FORM_udata,
    DW_AT_decl_file, DW_FORM_udata, DW_AT_decl_line, DW_FORM_udata, 0, 0,
    ABBREV_INLINED, DW_TAG_inlined_subroutine, DW_CHILDREN_yes,
    DW_AT_name, DW_FORM_string, DW_AT_ranges, DW_FORM_sec_offset,
    DW_AT_call_file, DW_FORM_udata, DW_AT_call_line, DW_FORM_udata, 0, 0,
    0,
};

/* From the instruction length to the empty list of directories. No special opcode is used. */
static const uint8_t line_parameters[] = {1, 1, 1, 0, 1, DW_LNS_set_column + 1, 0, 1, 1, 1, 1, 0};
/* clang-format on */

/* One version while it is described. The arrays are by inlinee, with the owner at 0. */
struct unit {
    struct debug *debug;
    const struct compiled *code;
    uint64_t address;
    uint32_t *files;
    GSList **children;
    GArray **ranges; /* of offsets, in pairs */
};

static void put_fixed(GString *out, uint64_t value, size_t size) {
    g_string_append_len(out, (const char *)&value, (gssize)size);
}

static void put_unsigned(GString *out, uint64_t value) {
    uint8_t bytes[VARINT_SIZE_MAX];

    g_string_append_len(out, (const char *)bytes, varint_put(bytes, value) - bytes);
}

static void put_signed(GString *out, int64_t value) {
    for (; value < -0x40 || value >= 0x40; value >>= 7)
        put_fixed(out, (uint64_t)value | 0x80, 1);
    put_fixed(out, (uint64_t)value & 0x7f, 1);
}

/* Frees `text`. */
static void put_string(GString *out, char *text) {
    g_string_append_len(out, text, (gssize)strlen(text) + 1);
    g_free(text);
}

static size_t open_length(GString *out) {
    put_fixed(out, 0, sizeof(uint32_t));
    return out->len;
}

static void close_length(GString *out, size_t opened) {
    uint32_t length = (uint32_t)(out->len - opened);

    memcpy(out->str + opened - sizeof(length), &length, sizeof(length));
}

void debug_init(struct debug *debug) {
    for (int i = 0; i < DEBUG_SECTION_COUNT; i++)
        debug->sections[i] = g_string_new(NULL);
    g_string_append_len(debug->sections[DEBUG_ABBREV], (const char *)abbreviations,
                        sizeof(abbreviations));
}

void debug_clear(struct debug *debug) {
    for (int i = 0; i < DEBUG_SECTION_COUNT; i++)
        g_string_free(debug->sections[i], TRUE);
}

char *debug_name(const struct profile_owner *owner) {
    return text_printable(*owner->name ? owner->name : "(anonymous)");
}

static char *file_name(const struct profile_owner *owner) {
    return text_printable(*owner->script ? owner->script : owner->module);
}

static void put_files(const struct unit *unit, GString *out) {
    g_autoptr(GHashTable) numbers = g_hash_table_new(g_str_hash, g_str_equal);

    for (uint32_t i = 0; i <= unit->code->n_inlinees; i++) {
        const struct profile_owner *owner = compiled_owner(unit->code, i);

        unit->files[i] = GPOINTER_TO_UINT(g_hash_table_lookup(numbers, owner->script));
        if (unit->files[i])
            continue;
        unit->files[i] = g_hash_table_size(numbers) + 1;
        g_hash_table_insert(numbers, (char *)owner->script, GUINT_TO_POINTER(unit->files[i]));
        put_string(out, file_name(owner));
        put_fixed(out, 0, 3); /* directory, time and size */
    }
    put_fixed(out, 0, 1);
}

static void put_row(const struct unit *unit, GString *out, struct compiled_line *at,
                    struct compiled_line row) {
    put_fixed(out, DW_LNS_advance_pc, 1);
    put_unsigned(out, row.offset - at->offset);
    put_fixed(out, DW_LNS_advance_line, 1);
    put_signed(out, (int64_t)row.line - at->line);
    put_fixed(out, DW_LNS_set_column, 1);
    put_unsigned(out, row.column);
    put_fixed(out, DW_LNS_set_file, 1);
    put_unsigned(out, unit->files[row.inlinee]);
    put_fixed(out, DW_LNS_copy, 1);
    *at = row;
}

static void put_extended(GString *out, uint8_t opcode, uint64_t operand, size_t size) {
    put_fixed(out, 0, 1);
    put_unsigned(out, 1 + size);
    put_fixed(out, opcode, 1);
    put_fixed(out, operand, size);
}

static void put_lines(const struct unit *unit) {
    const struct compiled *code = unit->code;
    GString *out = unit->debug->sections[DEBUG_LINE];
    struct compiled_line at = {.line = 1};
    size_t table = open_length(out);

    put_fixed(out, DWARF_VERSION, 2);

    size_t header = open_length(out);
    g_string_append_len(out, (const char *)line_parameters, sizeof(line_parameters));
    put_files(unit, out);
    close_length(out, header);

    put_extended(out, DW_LNE_set_address, unit->address, sizeof(unit->address));
    /* As compilers do, give the prologue the function's own line. */
    if (code->n_lines && code->lines[0].offset)
        put_row(unit, out, &at, (struct compiled_line){.line = code->owner.line});
    for (size_t i = 0; i < code->n_lines; i++)
        put_row(unit, out, &at, code->lines[i]);
    put_fixed(out, DW_LNS_advance_pc, 1);
    put_unsigned(out, code->size - at.offset);
    put_extended(out, DW_LNE_end_sequence, 0, 0);
    close_length(out, table);
}

static void add_range(const struct unit *unit, uint32_t inlinee, uint64_t start, uint64_t end) {
    for (; inlinee && start < end; inlinee = unit->code->inlinees[inlinee - 1].parent) {
        GArray **ranges = &unit->ranges[inlinee];

        if (!*ranges) {
            GSList **siblings = &unit->children[unit->code->inlinees[inlinee - 1].parent];

            *siblings = g_slist_prepend(*siblings, GUINT_TO_POINTER(inlinee));
            *ranges = g_array_new(FALSE, FALSE, sizeof(uint64_t));
        }
        if ((*ranges)->len && g_array_index(*ranges, uint64_t, (*ranges)->len - 1) == start)
            g_array_set_size(*ranges, (*ranges)->len - 1);
        else
            g_array_append_val(*ranges, start);
        g_array_append_val(*ranges, end);
    }
}

/* Frees their lists and ranges, and ends the children of `parent`. */
static void put_inlinees(const struct unit *unit, uint32_t parent) {
    g_autoptr(GSList) children = unit->children[parent];
    GString *out = unit->debug->sections[DEBUG_INFO];
    GString *lists = unit->debug->sections[DEBUG_RANGES];

    for (const GSList *link = children; link; link = link->next) {
        uint32_t number = GPOINTER_TO_UINT(link->data);
        const struct compiled_inlinee *inlinee = &unit->code->inlinees[number - 1];
        g_autoptr(GArray) ranges = unit->ranges[number];

        put_unsigned(out, ABBREV_INLINED);
        put_string(out, debug_name(&inlinee->owner));
        put_fixed(out, lists->len, sizeof(uint32_t));
        put_unsigned(out, unit->files[parent]);
        put_unsigned(out, inlinee->call_line);
        g_array_append_vals(ranges, (uint64_t[2]){0}, 2);
        g_string_append_len(lists, ranges->data, (gssize)(ranges->len * sizeof(uint64_t)));
        put_inlinees(unit, number);
    }
    put_fixed(out, 0, 1);
}

static void put_entries(const struct unit *unit, size_t line_table) {
    const struct compiled *code = unit->code;
    GString *out = unit->debug->sections[DEBUG_INFO];
    size_t start = open_length(out);

    put_fixed(out, DWARF_VERSION, 2);
    put_fixed(out, 0, sizeof(uint32_t)); /* where the abbreviations are */
    put_fixed(out, sizeof(unit->address), 1);

    put_unsigned(out, ABBREV_UNIT);
    put_string(out, file_name(&code->owner));
    put_fixed(out, DW_LANG_C, 1); /* in which no tool takes a name apart */
    put_fixed(out, unit->address, sizeof(unit->address));
    put_unsigned(out, code->size);
    put_fixed(out, line_table, sizeof(uint32_t));

    put_unsigned(out, ABBREV_FUNCTION);
    put_string(out, debug_name(&code->owner));
    put_fixed(out, unit->address, sizeof(unit->address));
    put_unsigned(out, code->size);
    put_unsigned(out, unit->files[0]);
    put_unsigned(out, code->owner.line);
    put_inlinees(unit, 0);
    put_fixed(out, 0, 1);
    close_length(out, start);
}

void debug_add(struct debug *debug, const struct compiled *code, uint64_t address) {
    g_autofree uint32_t *files = g_new(uint32_t, code->n_inlinees + 1);
    g_autofree GSList **children = g_new0(GSList *, code->n_inlinees + 1);
    g_autofree GArray **ranges = g_new0(GArray *, code->n_inlinees + 1);
    struct unit unit = {debug, code, address, files, children, ranges};
    size_t line_table = debug->sections[DEBUG_LINE]->len;

    put_lines(&unit);
    for (size_t i = 0; i < code->n_lines; i++)
        add_range(&unit, code->lines[i].inlinee, code->lines[i].offset,
                  i + 1 < code->n_lines ? code->lines[i + 1].offset : code->size);
    put_entries(&unit, line_table);
}
