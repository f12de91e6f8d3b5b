#include "daemon/worker/go.h"

#include "daemon/worker/arch/go_frame.h"

#define MAGIC_1_18 0xfffffff0
#define MAGIC_1_20 0xfffffff1
#define HEADER_TEXT 24 /* 0 from Go 1.26 on */
#define MODULE_TEXT 176
#define FUNCTION_NAME 4
#define FUNCTION_DEPTHS 16
#define FUNCTION_FLAGS_1_18 37
#define FUNCTION_FLAGS_1_20 41
#define FLAG_OUTERMOST 1
#define FLAG_SWITCHES_STACK 2
#define FUNCTION_RECORD_TYPICAL 128

struct go_table {
    struct image *image;
    struct cursor names;
    struct cursor values;  /* tables from instruction to number */
    struct cursor records; /* pairs of a start and a record's offset, then the records */
    uint32_t count;
    uint64_t text; /* what starts count from, as an offset in the code */
    size_t flags_at;
    struct go_landmarks landmarks;
};

struct function {
    struct span span; /* the value is its name's offset */
    struct cursor depths;
    uint8_t flags;
};

static struct cursor rest_from(struct cursor bytes, uint64_t offset) {
    cursor_seek(&bytes, offset);
    return cursor_slice(&bytes, cursor_left(&bytes));
}

static bool read_function(const struct go_table *table, uint32_t number, struct function *found) {
    struct cursor pair = rest_from(table->records, (uint64_t)number * 2 * sizeof(uint32_t));
    uint64_t start = table->text + cursor_u32(&pair);
    struct cursor record = rest_from(table->records, cursor_u32(&pair));
    uint64_t end = table->text + cursor_u32(&pair);
    bool is_own = table->text + cursor_u32(&record) == start;

    cursor_seek(&record, FUNCTION_NAME);
    found->span = (struct span){(uint32_t)start, (uint32_t)(end - start), cursor_u32(&record)};
    cursor_seek(&record, FUNCTION_DEPTHS);
    uint32_t depths = cursor_u32(&record);
    found->depths = rest_from(table->values, depths);
    cursor_seek(&record, table->flags_at);
    found->flags = cursor_u8(&record);
    image_consume(table->image, FUNCTION_RECORD_TYPICAL);
    /* The linker also lists the C functions that it links itself, with no depths. */
    return is_own && depths && !pair.failed && !record.failed && start < end &&
           end <= table->image->code_size;
}

static const char *name_of(const struct go_table *table, const struct function *function) {
    struct cursor name = rest_from(table->names, function->span.value);

    return cursor_string(&name);
}

static bool read_header(struct go_table *table, uint64_t address) {
    struct image *image = table->image;
    const Elf64_Shdr *module = image_section(image, ".go.module");
    struct cursor whole = image_at(image, address), header = whole;
    uint32_t magic = cursor_u32(&header);
    struct function first;

    if (magic != MAGIC_1_18 && magic != MAGIC_1_20)
        return false;
    table->flags_at = magic == MAGIC_1_18 ? FUNCTION_FLAGS_1_18 : FUNCTION_FLAGS_1_20;
    table->text =
        image_pointer(image, module ? module->sh_addr + MODULE_TEXT : address + HEADER_TEXT) -
        image->code_address;
    cursor_u32(&header);
    uint64_t count = cursor_u64(&header);
    cursor_seek(&header, HEADER_TEXT + sizeof(uint64_t));
    table->names = rest_from(whole, cursor_u64(&header));
    cursor_bytes(&header, 2 * sizeof(uint64_t)); /* the tables of files */
    table->values = rest_from(whole, cursor_u64(&header));
    table->records = rest_from(whole, cursor_u64(&header));
    table->count = (uint32_t)MIN(count, GO_FUNCTION - 1);
    read_function(table, 0, &first);
    return count < table->records.size / (2 * sizeof(uint32_t)) && table->text < image->code_size &&
           first.span.start == table->text;
}

/* A C linker merges the table into a larger section, where only its header gives it away. */
static bool search_section(struct go_table *table, const Elf64_Shdr *section) {
    const uint8_t magic_tail[] = {0xff, 0xff, 0xff, 0, 0, go_instruction_unit, sizeof(uint64_t)};
    struct cursor bytes = image_section_bytes(table->image, section);

    for (const uint8_t *found;
         cursor_left(&bytes) && (found = memmem(bytes.data + bytes.offset, cursor_left(&bytes),
                                                magic_tail, sizeof(magic_tail)));) {
        size_t offset = (size_t)(found - bytes.data);

        if (read_header(table, section->sh_addr + offset - 1))
            return true;
        cursor_seek(&bytes, offset + 1);
    }
    return false;
}

static void find_landmarks(struct go_table *table) {
    struct function function;

    for (uint32_t i = 0; i < table->count; i++)
        if (read_function(table, i, &function))
            go_note_landmark(
                &table->landmarks, name_of(table, &function),
                image_code(table->image, function.span.start, span_end(&function.span)));
}

struct go_table *go_table_find(struct image *image) {
    static const char *const homes[] = {".gopclntab", ".data.rel.ro.gopclntab", ".data.rel.ro"};
    struct go_table table = {image};

    if (!image_section(image, ".go.buildinfo"))
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(homes); i++)
        if (search_section(&table, image_section(image, homes[i]))) {
            find_landmarks(&table);
            return g_memdup2(&table, sizeof(table));
        }
    return NULL;
}

/* The depth of the stack over the next stretch of a function. */
struct stretch {
    uint64_t size;
    int32_t depth; /* starts as -1 */
};

static bool next_stretch(struct cursor *depths, struct stretch *stretch) {
    uint32_t zigzag = (uint32_t)cursor_uleb(depths);

    stretch->depth = (int32_t)((uint32_t)stretch->depth + (zigzag >> 1 ^ -(zigzag & 1)));
    stretch->size = cursor_uleb(depths) * go_instruction_unit;
    return zigzag && stretch->size && !depths->failed;
}

struct symtab go_symbols(const struct go_table *table) {
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(Elf64_Sym));
    struct function function;

    for (uint32_t i = 0; i < table->count; i++)
        if (read_function(table, i, &function))
            symtab_append(entries, table->image->code_address + function.span.start,
                          function.span.size, function.span.value);
    return symtab_over(table->image, entries, table->names);
}

void go_list_functions(const struct go_table *table, GArray *fdes) {
    struct function function;

    for (uint32_t i = 0; i < table->count; i++)
        if (read_function(table, i, &function)) {
            function.span.value = GO_FUNCTION | i;
            g_array_append_val(fdes, function.span);
        }
}

void go_add_rows(const struct go_table *table, const struct span *span,
                 struct table_builder *builder) {
    struct function function;

    if (!read_function(table, span->value & ~GO_FUNCTION, &function))
        return;

    struct go_function described = {name_of(table, &function), function.flags & FLAG_OUTERMOST,
                                    function.flags & FLAG_SWITCHES_STACK};
    struct machine_code code = image_code(table->image, span->start, span_end(span));
    for (struct stretch next = {.depth = -1}; code.size && next_stretch(&function.depths, &next);) {
        uint32_t size = (uint32_t)MIN(next.size, code.size);

        go_add_stretch(&table->landmarks, &described, code_head(code, size), next.depth, builder);
        code = code_from(code, size);
    }
    if (code_padding_size(code) < code.size)
        table_builder_add(builder, code.start, &(struct unwind_rule){.kind = UNWIND_NONE});
}
