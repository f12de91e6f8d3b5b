#include "client/elf/image.h"

#include <errno.h>
#include <libelf.h>

#include "client/elf/debug.h"

#define LAYER_BITS 48
#define LAYERS_SEARCHED 16 /* for a gap; past those, only the top one is tried */

struct image {
    Elf *elf;
    GString *strings; /* of sections and symbols alike */
    GArray *symbols;
    GArray *symbol_sections; /* for those past SHN_LORESERVE */
    struct debug debug;
    GTree *taken;      /* ranges that have code, as the symbols that they start with */
    GHashTable *names; /* how many symbols have each name */
    uint64_t top_layer;
    bool failed;
};

static uint32_t add_string(struct image *image, const char *text) {
    size_t offset = image->strings->len;

    g_string_append_len(image->strings, text, (gssize)strlen(text) + 1);
    return (uint32_t)offset;
}

/* Borrows `data` until the file is written. Returns the section's index. */
static uint32_t add_section(struct image *image, Elf64_Shdr header, const void *data, size_t size) {
    Elf_Scn *section = elf_newscn(image->elf);
    Elf_Data *content = elf_newdata(section);

    if (!content) {
        image->failed = true;
        return 0;
    }
    *content = (Elf_Data){(void *)data, ELF_T_BYTE, EV_CURRENT, size,
                          .d_align = MAX(header.sh_addralign, 1)};
    *elf64_getshdr(section) = header;
    return (uint32_t)elf_ndxscn(section);
}

static int compare_ranges(const void *left, const void *right, void *unused) {
    const Elf64_Sym *a = left, *b = right;

    return (a->st_value >= b->st_value + b->st_size) - (b->st_value >= a->st_value + a->st_size);
}

/* Returns false if every layer is taken. */
static bool place(struct image *image, Elf64_Sym *symbol) {
    uint64_t address = symbol->st_value;

    for (uint64_t layer = 0; layer < UINT16_MAX;
         layer = layer < LAYERS_SEARCHED ? layer + 1 : MAX(layer + 1, image->top_layer)) {
        symbol->st_value = address + (layer << LAYER_BITS);
        if (!g_tree_lookup_node(image->taken, symbol)) {
            g_tree_insert(image->taken, g_memdup2(symbol, sizeof(*symbol)), NULL);
            image->top_layer = MAX(image->top_layer, layer);
            return true;
        }
    }
    return false;
}

/* "f", then "f.2" for its next version, as compilers name their copies. */
static uint32_t add_name(struct image *image, const struct compiled *code) {
    char *name = debug_name(&code->owner);
    unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(image->names, name)) + 1;
    g_autofree char *unique = g_strdup_printf("%s.%u", name, count);
    uint32_t offset = add_string(image, count > 1 ? unique : name);

    g_hash_table_insert(image->names, name, GUINT_TO_POINTER(count));
    return offset;
}

static bool add_code(struct image *image, const struct compiled *code) {
    Elf64_Sym symbol = {.st_info = ELF64_ST_INFO(STB_GLOBAL, STT_FUNC),
                        .st_value = code->address,
                        .st_size = code->size};

    if (!place(image, &symbol))
        return false;

    g_autofree char *name = g_strdup_printf(".text.%u", image->symbols->len);
    uint32_t section = add_section(image,
                                   (Elf64_Shdr){add_string(image, name), SHT_PROGBITS,
                                                SHF_ALLOC | SHF_EXECINSTR, symbol.st_value},
                                   code->bytes, code->size);
    symbol.st_name = add_name(image, code);
    symbol.st_shndx = section < SHN_LORESERVE ? (uint16_t)section : SHN_XINDEX;
    section = section < SHN_LORESERVE ? 0 : section;
    g_array_append_val(image->symbols, symbol);
    g_array_append_val(image->symbol_sections, section);
    debug_add(&image->debug, code, symbol.st_value);
    return true;
}

/* Returns the index of the strings. */
static uint32_t add_tables(struct image *image) {
    for (int i = 0; i < DEBUG_SECTION_COUNT; i++)
        add_section(image, (Elf64_Shdr){add_string(image, debug_section_names[i]), SHT_PROGBITS},
                    image->debug.sections[i]->str, image->debug.sections[i]->len);

    Elf64_Shdr symbols = {add_string(image, ".symtab"), SHT_SYMTAB, .sh_info = 1,
                          .sh_addralign = sizeof(uint64_t), .sh_entsize = sizeof(Elf64_Sym)};
    Elf64_Shdr sections = {add_string(image, ".symtab_shndx"), SHT_SYMTAB_SHNDX,
                           .sh_addralign = sizeof(uint32_t), .sh_entsize = sizeof(uint32_t)};
    Elf64_Shdr strings = {add_string(image, ".strtab"), SHT_STRTAB};

    symbols.sh_link = add_section(image, strings, image->strings->str, image->strings->len);
    sections.sh_link =
        add_section(image, symbols, image->symbols->data, image->symbols->len * sizeof(Elf64_Sym));
    add_section(image, sections, image->symbol_sections->data,
                image->symbol_sections->len * sizeof(uint32_t));
    return symbols.sh_link;
}

static int fill_and_write(struct image *image, const GPtrArray *versions) {
    Elf64_Ehdr *header = elf64_newehdr(image->elf);

    if (!header)
        return -ENOMEM;
    header->e_ident[EI_DATA] = ELFDATA2LSB;
    header->e_type = ET_EXEC;
    header->e_machine = ((const struct compiled *)versions->pdata[0])->machine;
    add_string(image, "");
    g_array_set_size(image->symbols, 1);
    g_array_set_size(image->symbol_sections, 1);
    for (guint i = 0; i < versions->len; i++)
        if (!add_code(image, versions->pdata[i]))
            return -EOVERFLOW;

    uint32_t strings = add_tables(image);
    if (image->failed)
        return -ENOMEM;
    header->e_shstrndx = strings < SHN_LORESERVE ? (uint16_t)strings : SHN_XINDEX;
    elf64_getshdr(elf_getscn(image->elf, 0))->sh_link = strings < SHN_LORESERVE ? 0 : strings;
    errno = EIO;
    return elf_update(image->elf, ELF_C_WRITE) < 0 ? -errno : 0;
}

int image_write(int fd, const GPtrArray *versions) {
    g_autoptr(GString) strings = g_string_new(NULL);
    g_autoptr(GArray) symbols = g_array_new(FALSE, TRUE, sizeof(Elf64_Sym));
    g_autoptr(GArray) sections = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    g_autoptr(GTree) taken = g_tree_new_full(compare_ranges, NULL, g_free, NULL);
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

    elf_version(EV_CURRENT);

    struct image image = {
        elf_begin(fd, ELF_C_WRITE, NULL), strings, symbols, sections, .taken = taken, names};
    debug_init(&image.debug);

    int result = fill_and_write(&image, versions);
    elf_end(image.elf);
    debug_clear(&image.debug);
    return result;
}
