#include "client/native/symbols.h"

#include "lib/base/alias.h"
#include "lib/base/bisect.h"

#define SYMBOLS_MAX (4U << 20)
#define NESTED_MAX 8 /* symbols looked past for one that they lie inside */

struct symbol {
    struct native_symbol public;
    uint32_t rank;
    bool is_exported;
};

struct symbols {
    GArray *all; /* of struct symbol, by address */
    GStringChunk *names;
};

struct table {
    struct cursor entries, strings;
};

static struct table open_table(const struct file *file, const char *name) {
    Elf_Scn *section = file_section(file, name);

    if (!section)
        return (struct table){0};
    return (struct table){
        file_section_bytes(section),
        file_section_bytes(elf_getscn(file->elf, elf64_getshdr(section)->sh_link))};
}

/* Returns its name, or NULL past the last. */
static const char *read_entry(struct table table, uint64_t number, Elf64_Sym *entry) {
    cursor_seek(&table.entries, number * sizeof(*entry));

    const void *bytes = cursor_bytes(&table.entries, sizeof(*entry));
    if (!bytes)
        return NULL;
    memcpy(entry, bytes, sizeof(*entry));
    cursor_seek(&table.strings, entry->st_name);
    table.strings.size = MIN(table.strings.size, table.strings.offset + PROFILE_NAME_MAX);
    return cursor_string(&table.strings);
}

static void add_table(struct symbols *symbols, struct table table, bool is_exported) {
    const char *name;
    Elf64_Sym entry;

    for (size_t i = 0; i < SYMBOLS_MAX && (name = read_entry(table, i, &entry)); i++) {
        unsigned type = ELF64_ST_TYPE(entry.st_info);
        size_t length = strchrnul(name, '@') - name;

        if (!length || !entry.st_size || entry.st_shndx == SHN_UNDEF || entry.st_shndx == SHN_ABS ||
            (type > STT_FUNC && type != STT_GNU_IFUNC))
            continue;
        if (name[length])
            name = g_string_chunk_insert_len(symbols->names, name, (gssize)length);

        struct symbol symbol = {
            {name, entry.st_value, entry.st_size}, alias_rank_entry(&entry), is_exported};
        g_array_append_val(symbols->all, symbol);
    }
}

static uint32_t full_rank(const struct symbol *symbol) {
    return symbol->rank | alias_rank_name(symbol->public.name, strlen(symbol->public.name));
}

/* The best of several aliases comes last. */
static int compare_symbols(const void *left, const void *right) {
    const struct symbol *a = left, *b = right;

    if (a->public.start != b->public.start)
        return a->public.start < b->public.start ? -1 : 1;
    if (a->is_exported != b->is_exported)
        return a->is_exported ? 1 : -1;

    uint32_t first = full_rank(a), second = full_rank(b);
    return (first < second) - (first > second);
}

struct symbols *symbols_new(const struct file *binary, const struct file *debug) {
    struct symbols *symbols = g_new(struct symbols, 1);

    *symbols = (struct symbols){g_array_new(false, false, sizeof(struct symbol)),
                                g_string_chunk_new(PATH_MAX)};
    add_table(symbols, open_table(binary, ".dynsym"), true);
    add_table(symbols, open_table(file_section(binary, ".symtab") ? binary : debug, ".symtab"),
              false);
    g_array_sort(symbols->all, compare_symbols);
    return symbols;
}

void symbols_free(struct symbols *symbols) {
    if (!symbols)
        return;
    g_array_unref(symbols->all);
    g_string_chunk_free(symbols->names);
    g_free(symbols);
}

const struct native_symbol *symbols_find(const struct symbols *symbols, uint64_t address) {
    const struct symbol *all = (void *)symbols->all->data;
    size_t n_before = bisect(symbols->all->len, i, all[i].public.start <= address);

    for (size_t i = n_before; i-- && n_before - i <= NESTED_MAX;)
        if (address - all[i].public.start < all[i].public.size)
            return &all[i].public;
    return NULL;
}

GHashTable *symbols_list_imports(const struct file *binary) {
    static const char *const sections[] = {".rela.plt", ".rela.dyn"};
    GHashTable *imports = g_hash_table_new(NULL, NULL);
    struct table table = open_table(binary, ".dynsym");

    for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
        struct cursor entries = file_section_bytes(file_section(binary, sections[i]));

        while (cursor_left(&entries)) {
            uint64_t slot = cursor_u64(&entries), number = ELF64_R_SYM(cursor_u64(&entries));
            uint64_t addend = cursor_u64(&entries);
            const char *name = number && !addend ? read_entry(table, number, &(Elf64_Sym){0}) : "";

            if (name && *name)
                g_hash_table_insert(imports, GSIZE_TO_POINTER(slot), (void *)name);
        }
    }
    return imports;
}
