#include "client/native/symbols.h"

#include "lib/base/alias.h"
#include "lib/base/bisect.h"
#include "lib/base/order.h"

#define SYMBOLS_MAX (4U << 20)
#define WINDOWS 64
#define NESTED_MAX 8 /* symbols looked past for one that they lie inside */

struct symbol {
    struct native_symbol public;
    uint32_t rank;
    bool is_exported;
};

struct table {
    struct cursor entries, strings;
};

/* Sorting all of a large binary's takes long, and often only a few addresses are asked about. */
struct symbols {
    struct table exported, all;
    uint64_t window_size;
    GArray *windows[WINDOWS]; /* of struct symbol, by address: those that reach into each */
    GStringChunk *names;
};

static struct table open_table(const struct file *file, const char *name) {
    Elf_Scn *section = file_section(file, name);

    if (!section)
        return (struct table){0};
    return (struct table){
        file_section_bytes(section),
        file_section_bytes(elf_getscn(file->elf, elf64_getshdr(section)->sh_link))};
}

static bool read_entry(const struct table *table, uint64_t number, Elf64_Sym *entry) {
    struct cursor entries = table->entries;

    cursor_seek(&entries, number * sizeof(*entry));

    const void *bytes = cursor_bytes(&entries, sizeof(*entry));
    if (bytes)
        memcpy(entry, bytes, sizeof(*entry));
    return bytes;
}

static const char *name_of(const struct table *table, const Elf64_Sym *entry) {
    struct cursor strings = table->strings;

    cursor_seek(&strings, entry->st_name);
    strings.size = MIN(strings.size, strings.offset + PROFILE_NAME_MAX);
    return cursor_string(&strings);
}

static bool has_place(const Elf64_Sym *entry) {
    unsigned type = ELF64_ST_TYPE(entry->st_info);

    return entry->st_size && entry->st_shndx != SHN_UNDEF && entry->st_shndx != SHN_ABS &&
           (type <= STT_FUNC || type == STT_GNU_IFUNC);
}

static uint64_t last_address(const Elf64_Sym *entry) {
    return entry->st_value + MIN(entry->st_size - 1, UINT64_MAX - entry->st_value);
}

static uint64_t highest_address(const struct table *table) {
    uint64_t highest = 0;
    Elf64_Sym entry;

    for (size_t i = 0; i < SYMBOLS_MAX && read_entry(table, i, &entry); i++)
        if (has_place(&entry))
            highest = MAX(highest, last_address(&entry));
    return highest;
}

static void add_table(struct symbols *symbols, size_t window, const struct table *table) {
    uint64_t start = window * symbols->window_size, last = start + (symbols->window_size - 1);
    Elf64_Sym entry;

    for (size_t i = 0; i < SYMBOLS_MAX && read_entry(table, i, &entry); i++) {
        if (last_address(&entry) < start || entry.st_value > last || !has_place(&entry))
            continue;

        const char *name = name_of(table, &entry);
        size_t length = strchrnul(name, '@') - name;
        if (!length)
            continue;
        if (name[length])
            name = g_string_chunk_insert_len(symbols->names, name, (gssize)length);

        struct symbol symbol = {{name, entry.st_value, entry.st_size},
                                alias_rank_entry(&entry),
                                table == &symbols->exported};
        g_array_append_val(symbols->windows[window], symbol);
    }
}

static uint32_t full_rank(const struct symbol *symbol) {
    return symbol->rank | alias_rank_name(symbol->public.name, strlen(symbol->public.name));
}

/* The best of several aliases comes last. */
static int compare_symbols(const void *left, const void *right) {
    const struct symbol *a = left, *b = right;

    if (a->public.start != b->public.start)
        return ascending(a->public.start, b->public.start);
    if (a->is_exported != b->is_exported)
        return ascending(a->is_exported, b->is_exported);

    uint32_t first = full_rank(a), second = full_rank(b);
    return descending(first, second);
}

struct symbols *symbols_new(const struct file *binary, const struct file *debug) {
    struct symbols symbols = {
        .exported = open_table(binary, ".dynsym"),
        .all = open_table(file_section(binary, ".symtab") ? binary : debug, ".symtab"),
        .names = g_string_chunk_new(PATH_MAX),
    };
    uint64_t exported = highest_address(&symbols.exported), all = highest_address(&symbols.all);

    symbols.window_size = MAX(exported, all) / WINDOWS + 1;
    return g_memdup2(&symbols, sizeof(symbols));
}

void symbols_free(struct symbols *symbols) {
    if (!symbols)
        return;
    for (size_t i = 0; i < WINDOWS; i++)
        g_clear_pointer(&symbols->windows[i], g_array_unref);
    g_string_chunk_free(symbols->names);
    g_free(symbols);
}

static const GArray *open_window(struct symbols *symbols, size_t window) {
    if (!symbols->windows[window]) {
        symbols->windows[window] = g_array_new(false, false, sizeof(struct symbol));
        add_table(symbols, window, &symbols->exported);
        add_table(symbols, window, &symbols->all);
        g_array_sort(symbols->windows[window], compare_symbols);
    }
    return symbols->windows[window];
}

const struct native_symbol *symbols_find(struct symbols *symbols, uint64_t address) {
    if (address / symbols->window_size >= WINDOWS)
        return NULL;

    const GArray *window = open_window(symbols, address / symbols->window_size);
    const struct symbol *all = (void *)window->data;
    size_t n_before = bisect(window->len, i, all[i].public.start <= address);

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
            Elf64_Sym entry;
            const char *name = number && !addend && read_entry(&table, number, &entry)
                                   ? name_of(&table, &entry)
                                   : "";

            if (*name)
                g_hash_table_insert(imports, GSIZE_TO_POINTER(slot), (void *)name);
        }
    }
    return imports;
}
