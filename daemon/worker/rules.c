#include "daemon/worker/rules.h"

#define FDE_SIZE_TYPICAL 64
#define PADDING_MAX 64
#define SEARCH_CHUNK (1 << 20)
#define INFERRED_BYTES_MAX (8 << 20)
/* A gap this small is read even with no symbols: the C runtime's start files leave some. */
#define NAMELESS_GAP_MAX 512

struct sweep {
    struct image *image;
    const GArray *functions;
    size_t next_function;
    struct table_builder *builder;
    uint64_t inferred_bytes;
};

struct cfi *rules_open_cfi(const struct image *image) {
    const Elf64_Shdr *section = image_section(image, ".eh_frame");
    const Elf64_Phdr *header = image_segment(image, PT_GNU_EH_FRAME);
    struct cursor bytes = image_section_bytes(image, section);
    uint64_t address = section ? section->sh_addr : 0;

    if (bytes.failed && header) {
        bytes = image_at(image, header->p_vaddr);
        address = cfi_locate(bytes.data, bytes.size, header->p_vaddr);
        bytes = image_at(image, address);
    }
    return cfi_new(bytes.data, bytes.size, address, image->code_address, image->code_size);
}

GArray *rules_list_fdes(struct image *image, struct cfi *cfi) {
    GArray *fdes = g_array_new(FALSE, FALSE, sizeof(struct span));

    for (struct span fde; cfi_next(cfi, &fde);) {
        g_array_append_val(fdes, fde);
        image_consume(image, FDE_SIZE_TYPICAL);
    }
    SPAN_SORT(fdes, struct span, start);
    return fdes;
}

static void add_kind(struct sweep *sweep, uint64_t offset, enum unwind_kind kind) {
    table_builder_add(sweep->builder, offset, &(struct unwind_rule){.kind = kind});
}

/* Returns how much of the code now has rows, which is at least one byte. */
static uint32_t add_function(struct sweep *sweep, struct machine_code code) {
    if (sweep->inferred_bytes >= INFERRED_BYTES_MAX) {
        add_kind(sweep, code.start, UNWIND_NONE);
        return code.size;
    }
    sweep->inferred_bytes += code.size;
    return code_infer_rows(code, sweep->builder);
}

/* Padding gets no row, and so keeps the rule before it. */
static void fill_nameless(struct sweep *sweep, struct machine_code code) {
    while (code.size) {
        uint32_t padding = code_padding_size(code_head(code, PADDING_MAX));

        code = code_from(code, padding);
        if (code.size > NAMELESS_GAP_MAX) {
            add_kind(sweep, code.start, UNWIND_NONE);
            return;
        }
        if (code.size && padding < PADDING_MAX)
            code = code_from(code, add_function(sweep, code));
    }
}

static void fill_functions(struct sweep *sweep, struct machine_code code) {
    for (; sweep->next_function < sweep->functions->len; sweep->next_function++) {
        const struct span *span =
            &g_array_index(sweep->functions, struct span, sweep->next_function);
        if (span->start < code.start)
            continue;
        if (span->start - code.start >= code.size)
            break;

        fill_nameless(sweep, code_head(code, span->start - code.start));
        code = code_from(code, span->start - code.start);

        struct machine_code function = code_head(code, span->size);
        struct machine_code unreached = code_from(function, add_function(sweep, function));
        if (code_padding_size(unreached) < unreached.size)
            add_kind(sweep, unreached.start, UNWIND_NONE);
        code = code_from(code, function.size);
        image_consume(sweep->image, function.size);
    }
    fill_nameless(sweep, code);
}

/* The entry stub comes first, because it may have no symbol, or several. */
static void fill_from_entry(struct sweep *sweep, struct machine_code code) {
    uint64_t entry = sweep->image->header.e_entry - sweep->image->code_address - code.start;
    uint32_t size = entry < code.size ? code_entry_stub_size(code_from(code, (uint32_t)entry)) : 0;

    if (size) {
        fill_functions(sweep, code_head(code, (uint32_t)entry));
        add_kind(sweep, code.start + entry, UNWIND_ROOT);
        code = code_from(code, (uint32_t)entry + size);
    }
    fill_functions(sweep, code);
}

/* Searches in chunks that overlap, because a gap can be all of a large program. */
static struct machine_code find_sigreturn(struct sweep *sweep, struct machine_code code) {
    struct machine_code found = {0};

    for (; code.size && !found.size; code = code_from(code, SEARCH_CHUNK)) {
        found = code_find_sigreturn(code_head(code, SEARCH_CHUNK + PADDING_MAX));
        image_consume(sweep->image, MIN(code.size, SEARCH_CHUNK));
    }
    return found;
}

static void fill_gap(struct sweep *sweep, struct machine_code code) {
    if (code.size < PADDING_MAX && code_padding_size(code) == code.size)
        return;
    for (struct machine_code found; (found = find_sigreturn(sweep, code)).size;) {
        /* From one byte early, because a walker looks up the return address minus one. */
        uint32_t before = found.start - code.start;

        fill_from_entry(sweep, code_head(code, before ? before - 1 : 0));
        add_kind(sweep, found.start ? found.start - 1 : 0, UNWIND_SIGNAL);
        code = code_from(code, before + found.size);
    }
    fill_from_entry(sweep, code);
}

static void fill(struct sweep *sweep, const struct span *range, uint64_t start, uint64_t end) {
    if (start >= end)
        return;

    struct machine_code code = image_code(sweep->image, start, end);
    if (!code.size)
        add_kind(sweep, start, UNWIND_NONE);
    else if (range->value)
        code_add_plt_rows(code, sweep->builder);
    else
        fill_gap(sweep, code);
}

void rules_add_all(struct image *image, struct cfi *cfi, const struct go_table *go,
                   const GArray *fdes, const GArray *functions, struct table_builder *builder) {
    struct sweep sweep = {image, functions, .builder = builder};
    uint64_t covered = 0;
    size_t next = 0;

    for (size_t i = 0; i < image->ranges->len; i++) {
        const struct span *range = &g_array_index(image->ranges, struct span, i);

        covered = MAX(covered, range->start);
        for (; next < fdes->len && g_array_index(fdes, struct span, next).start < span_end(range);
             next++) {
            const struct span *fde = &g_array_index(fdes, struct span, next);

            fill(&sweep, range, covered, fde->start);
            if (go && fde->value & GO_FUNCTION)
                go_add_rows(go, fde, builder);
            else
                cfi_add_rows(cfi, fde, builder);
            if (fde->size >= CODE_LUAJIT_SIZE_MIN)
                code_mend_luajit_rows(image_code(image, fde->start, span_end(fde)), builder);
            covered = MAX(covered, span_end(fde));
            image_consume(image, FDE_SIZE_TYPICAL + fde->size);
        }
        fill(&sweep, range, covered, span_end(range));
        covered = MAX(covered, span_end(range));
        add_kind(&sweep, covered, UNWIND_NONE);
    }
}
