#include "daemon/worker/symbols.h"

#include "lib/base/alias.h"

#define SYMBOLS_MAX (4U << 20)
#define VDSO_NAME "linux-vdso.so.1"

struct symbol {
    struct span span; /* the value is an offset in a table's strings, and later a name's number */
    uint32_t rank;
};

struct collection {
    struct image *image;
    const GArray *fdes;
    struct output *output;
    GArray *symbols;
    bool is_stripped;
};

static struct symbol *symbol_at(const struct collection *all, size_t i) {
    return &g_array_index(all->symbols, struct symbol, i);
}

static uint64_t next_start(const struct collection *all, size_t i) {
    return i + 1 < all->symbols->len ? symbol_at(all, i + 1)->span.start : UINT64_MAX;
}

/* The symbol among the first `count`, which are sorted, that starts at `offset`. */
static const struct symbol *find_symbol(const struct collection *all, size_t count,
                                        uint64_t offset) {
    size_t below = span_search(all->symbols->data, count, sizeof(struct symbol), offset);

    return below && symbol_at(all, below - 1)->span.start == offset ? symbol_at(all, below - 1)
                                                                    : NULL;
}

static void add(struct collection *all, struct symbol symbol) {
    if (all->symbols->len < SYMBOLS_MAX)
        g_array_append_val(all->symbols, symbol);
}

/* Sorts by address and keeps the best of each set of aliases. */
static void settle(struct collection *all) {
    size_t kept = 0;

    SPAN_SORT(all->symbols, struct symbol, span.start);
    for (size_t i = 0; i < all->symbols->len; i++) {
        const struct symbol *symbol = symbol_at(all, i);

        if (!kept || symbol->span.start != symbol_at(all, kept - 1)->span.start)
            *symbol_at(all, kept++) = *symbol;
        else if (symbol->rank < symbol_at(all, kept - 1)->rank)
            *symbol_at(all, kept - 1) = *symbol;
    }
    g_array_set_size(all->symbols, kept);
}

/* Writes the names of the symbols from `first` on, reading the strings once from end to end. */
static void store_names(struct collection *all, size_t first, const struct symtab *table,
                        uint32_t mark) {
    if (first == all->symbols->len)
        return;
    SPAN_SORT_FROM(all->symbols, first, struct symbol, span.value);
    for (size_t i = first; i < all->symbols->len; i++) {
        struct symbol *symbol = symbol_at(all, i);
        size_t length;
        const char *name = symtab_name(table, symbol->span.value, &length);

        symbol->rank |= alias_rank_name(name, length);
        symbol->span.value = output_name(all->output, name, length) | mark;
    }
}

/* How far a symbol with no size may reach: to the next edge of an FDE or of its section. */
static uint64_t room_at(const struct collection *all, uint64_t offset) {
    const struct span *range = span_holding(all->image->ranges, offset);
    const struct span *fde = span_holding(all->fdes, offset);
    size_t next = span_search(all->fdes->data, all->fdes->len, sizeof(struct span), offset);
    uint64_t end = range ? span_end(fde ?: range) : offset;

    if (next < all->fdes->len)
        end = MIN(end, g_array_index(all->fdes, struct span, next).start);
    return end - offset;
}

/* An address keeps the name that an earlier table gave it, so stripping a file renames nothing. */
static void add_table(struct collection *all, struct symtab table) {
    size_t first = all->symbols->len;

    for (Elf64_Sym entry; symtab_next(&table, &entry);) {
        unsigned type = ELF64_ST_TYPE(entry.st_info);
        uint64_t start = entry.st_value - all->image->code_address;

        if ((type != STT_FUNC && type != STT_GNU_IFUNC && type != STT_NOTYPE) ||
            start >= all->image->code_size)
            continue;
        if (type == STT_NOTYPE && code_is_marker(symtab_name(&table, entry.st_name, &(size_t){0})))
            continue;

        const struct symbol *earlier = find_symbol(all, first, start);
        uint64_t size = MIN(entry.st_size ?: room_at(all, start), all->image->code_size - start);
        if (size && (!earlier || (entry.st_size && (earlier->rank & RANK_SIZELESS))))
            add(all, (struct symbol){{(uint32_t)start, (uint32_t)size, entry.st_name},
                                     alias_rank_entry(&entry)});
    }
    store_names(all, first, &table, 0);
    settle(all);
}

/* Spans of the stubs by the slot that each jumps through: `start` is the slot, `value` the stub. */
static GArray *list_plt_stubs(const struct image *image) {
    GArray *stubs = g_array_new(FALSE, FALSE, sizeof(struct span));

    for (size_t i = 0; i < image->ranges->len; i++) {
        const struct span *range = &g_array_index(image->ranges, struct span, i);

        if (range->value)
            code_list_plt_stubs(image_code(image, range->start, span_end(range)),
                                image->code_address, stubs);
    }
    SPAN_SORT(stubs, struct span, start);
    return stubs;
}

/* A stub leads to an imported symbol, or to whatever a resolver in this binary picks. */
static void add_plt_stubs(struct collection *all, const struct symtab *dynamic) {
    g_autoptr(GArray) stubs = list_plt_stubs(all->image);
    g_autoptr(GArray) resolved = g_array_new(FALSE, FALSE, sizeof(struct symbol));
    struct relocation_walk walk = {0};
    size_t first = all->symbols->len;
    uint64_t base = all->image->code_address;

    for (Elf64_Rela entry; stubs->len && image_next_relocation(all->image, &walk, &entry);) {
        uint32_t number = ELF64_R_SYM(entry.r_info);
        if (!number && ELF64_R_TYPE(entry.r_info) != ARCH_ELF_IRELATIVE)
            continue;
        const struct span *stub = span_holding(stubs, entry.r_offset - base);
        if (!stub || stub->start != entry.r_offset - base)
            continue;

        struct symbol symbol = {{stub->value, stub->size}, RANK_FRAGMENT};
        const struct symbol *resolver = find_symbol(all, first, (uint64_t)entry.r_addend - base);
        if (number) {
            symbol.span.value = symtab_imported_name(all->image, number);
            add(all, symbol);
        } else if (resolver) {
            symbol.span.value = resolver->span.value | NAME_PLT;
            g_array_append_val(resolved, symbol);
        }
    }
    store_names(all, first, dynamic, NAME_PLT);
    g_array_append_vals(all->symbols, resolved->data, resolved->len);
}

static bool is_vdso(const struct image *image, const struct symtab *dynamic) {
    size_t length;

    return strcmp(symtab_name(dynamic, (uint32_t)image_dynamic(image, DT_SONAME), &length),
                  VDSO_NAME) == 0;
}

/* An entry point of the vDSO may be only a jump to its body, which has no symbol. */
static void add_vdso_bodies(struct collection *all) {
    for (size_t i = 0, count = all->symbols->len; i < count; i++) {
        struct symbol entry = *symbol_at(all, i);
        uint64_t target =
            code_jump_target(image_code(all->image, entry.span.start, span_end(&entry.span)));
        const struct span *body = span_holding(all->fdes, target);

        if (body && body->start == target && !find_symbol(all, count, target))
            add(all, (struct symbol){{body->start, body->size, entry.span.value}, entry.rank});
    }
}

static void write_span(struct output *output, uint64_t start, uint64_t end, uint32_t name) {
    if (start < end)
        output_write(output, &(struct span){(uint32_t)start, (uint32_t)(end - start), name},
                     sizeof(struct span));
}

/* Where only exported functions have symbols, the next one may be far past others. */
static uint32_t reach_of(const struct collection *all, const struct span *span) {
    struct machine_code code = image_code(all->image, span->start, span_end(span));

    if (!all->is_stripped || !code.size || span_holding(all->fdes, span->start))
        return span->size;
    return code_infer_rows(code, NULL);
}

/* Drops the labels inside sized symbols, and ends the other sizeless symbols at the next one. */
static void bound_sizeless(struct collection *all) {
    uint64_t covered = 0;
    size_t kept = 0;

    for (size_t i = 0; i < all->symbols->len; i++) {
        struct symbol symbol = *symbol_at(all, i);

        if (!(symbol.rank & RANK_SIZELESS)) {
            covered = MAX(covered, span_end(&symbol.span));
        } else if (symbol.span.start < covered) {
            continue;
        } else {
            symbol.span.size =
                (uint32_t)MIN(symbol.span.size, next_start(all, i) - symbol.span.start);
            symbol.span.size = reach_of(all, &symbol.span);
        }
        *symbol_at(all, kept++) = symbol;
    }
    g_array_set_size(all->symbols, kept);
}

/* Where one symbol lies inside another, the outer one goes on after it. */
static void write_spans(const struct collection *all) {
    struct span outer = {0};

    for (size_t i = 0; i < all->symbols->len; i++) {
        const struct span *span = &symbol_at(all, i)->span;
        uint64_t next = next_start(all, i);

        if (span_end(span) >= span_end(&outer))
            outer = *span;
        write_span(all->output, span->start, MIN(span_end(span), next), span->value);
        write_span(all->output, span_end(span), MIN(span_end(&outer), next), outer.value);
    }
}

static GArray *list_undescribed(const struct collection *all) {
    GArray *functions = g_array_new(FALSE, FALSE, sizeof(struct span));
    const struct span *fdes = (const void *)all->fdes->data;

    for (size_t i = 0, next = 0; i < all->symbols->len; i++) {
        const struct symbol *symbol = symbol_at(all, i);

        while (next < all->fdes->len && span_end(&fdes[next]) <= symbol->span.start)
            next++;
        bool is_described = next < all->fdes->len && fdes[next].start <= symbol->span.start;
        if (!is_described && !(symbol->rank & RANK_FRAGMENT))
            g_array_append_val(functions, symbol->span);
    }
    return functions;
}

struct collection *symbols_collect(struct image *image, const struct symtab tables[SYMTABS],
                                   const GArray *fdes, struct output *output) {
    struct collection all = {image, fdes, output, g_array_new(FALSE, FALSE, sizeof(struct symbol)),
                             !tables[SYMTAB_FULL].entries.size};

    for (size_t i = 0; i < SYMTABS; i++)
        add_table(&all, tables[i]);
    if (is_vdso(image, &tables[SYMTAB_DYNAMIC]))
        add_vdso_bodies(&all);
    else
        add_plt_stubs(&all, &tables[SYMTAB_DYNAMIC]);
    settle(&all);
    bound_sizeless(&all);
    return g_memdup2(&all, sizeof(all));
}

GArray *symbols_write(struct collection *collection) {
    g_autofree struct collection *all = collection;
    g_autoptr(GArray) symbols = all->symbols;

    write_spans(all);
    return list_undescribed(all);
}
