#include "daemon/worker/v8.h"

/* Each of these functions does nothing but read one variable or table. */
#define CODE_GETTER "_ZN2v88internal23DefaultEmbeddedBlobCodeEv"
#define CODE_SIZE_GETTER "_ZN2v88internal27DefaultEmbeddedBlobCodeSizeEv"
#define DATA_GETTER "_ZN2v88internal23DefaultEmbeddedBlobDataEv"
#define NAME_GETTER "_ZN2v88internal8Builtins4nameENS0_7BuiltinE"

#define BUILTINS_MAX 8192
#define BUILTIN_NAME_MAX 256
#define DATA_HEADER_SIZE 24
#define NAME_ENTRY_SIZE 24 /* it starts with a pointer to the name */
#define PADDING_MAX 64

/* After the data's header there is one for each builtin, in the order of the code and the names. */
struct placement {
    uint32_t offset;
    uint32_t size;
    uint32_t metadata[5];
};

/* The ELF address that a getter reads, or 0. */
static uint64_t read_by(struct image *image, struct symtab dynamic, const char *getter) {
    Elf64_Sym symbol;

    if (!symtab_find(dynamic, getter, &symbol))
        return 0;

    uint64_t start = symbol.st_value - image->code_address;
    uint64_t target =
        code_first_reference(image_code(image, start, start + symbol.st_size), image->code_address);
    if (target == UINT64_MAX)
        return 0;

    const Elf64_Shdr *got = image_section(image, ".got");
    uint64_t address = image->code_address + target;
    return got && address - got->sh_addr < got->sh_size ? image_pointer(image, address) : address;
}

/* Nothing says how many there are, but together they fill the code. */
static GArray *list_builtins(struct cursor placements, uint64_t code, uint32_t code_size) {
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(Elf64_Sym));

    for (uint64_t end = 0; code_size - end > PADDING_MAX;) {
        struct placement next = {0};

        image_read(&placements, &next, sizeof(next));
        if (!next.size || next.offset - end > PADDING_MAX || entries->len == BUILTINS_MAX ||
            (uint64_t)next.offset + next.size > code_size)
            return g_array_set_size(entries, 0);
        symtab_append(entries, code + next.offset, next.size, 0);
        end = (uint64_t)next.offset + next.size;
    }
    return entries;
}

/* As V8's own symbols have them. Returns whether every builtin has a name. */
static bool name_builtins(struct image *image, uint64_t table, GArray *entries, GString *names) {
    struct relocation_walk walk = {0};
    guint named = 0;

    for (Elf64_Rela relocation; image_next_relocation(image, &walk, &relocation);) {
        uint64_t at = relocation.r_offset - table;

        if (at % NAME_ENTRY_SIZE || at / NAME_ENTRY_SIZE >= entries->len ||
            ELF64_R_TYPE(relocation.r_info) != ARCH_ELF_RELATIVE)
            continue;

        Elf64_Sym *entry = &g_array_index(entries, Elf64_Sym, at / NAME_ENTRY_SIZE);
        struct cursor text = image_at(image, (uint64_t)relocation.r_addend);
        const char *name = cursor_string(&text);
        if (text.failed || entry->st_name || !g_ascii_isupper(*name))
            return false;
        entry->st_name = (uint32_t)names->len;
        g_string_append_printf(names, "Builtins_%.*s%c", BUILTIN_NAME_MAX, name, '\0');
        named++;
    }
    return named == entries->len;
}

struct symtab v8_builtin_symbols(struct image *image, struct symtab dynamic) {
    uint64_t table = read_by(image, dynamic, NAME_GETTER);

    if (!table)
        return (struct symtab){image};

    struct cursor size = image_at(image, read_by(image, dynamic, CODE_SIZE_GETTER));
    uint64_t code = image_pointer(image, read_by(image, dynamic, CODE_GETTER));
    uint64_t data = image_pointer(image, read_by(image, dynamic, DATA_GETTER));
    GArray *entries =
        list_builtins(image_at(image, data + DATA_HEADER_SIZE), code, cursor_u32(&size));
    GString *names = g_string_new_len("", 1);

    if (!name_builtins(image, table, entries, names))
        g_array_set_size(entries, 0);
    return symtab_over(image, entries, cursor_over(names->str, names->len));
}
