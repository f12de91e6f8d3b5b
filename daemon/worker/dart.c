#include "daemon/worker/dart.h"

#define APPENDED_MAGIC 0xf6f6dcdc
#define TRAILER_SIZE 16

/* A few functions in assembly have a symbol and an FDE of different sizes. */
#define AGREEMENT_PERCENT 99

/* A .sym file is a 32-bit count, that many of these, and then the names. */
struct sym_entry {
    uint32_t address;
    uint32_t size;
    uint32_t name;
};

bool dart_is_vm(struct symtab dynamic) {
    return symtab_defines(dynamic, "Dart_Initialize");
}

bool dart_is_snapshot(struct symtab dynamic) {
    return symtab_defines(dynamic, "_kDartIsolateSnapshotInstructions");
}

/* The file cuts a name at its first bracket, which leaves little of one in a nameless namespace. */
static uint32_t add_name(GString *strings, struct cursor names, struct sym_entry entry) {
    uint32_t added = (uint32_t)strings->len;

    cursor_seek(&names, entry.name);
    const char *name = cursor_string(&names);
    g_string_append(strings, name);
    if (!*name || g_str_has_suffix(name, "::"))
        g_string_append_printf(strings, "(anonymous namespace)::%#x", entry.address);
    g_string_append_c(strings, '\0');
    return added;
}

/* The file has no build id, but another build's functions would not have these very bounds. */
static bool agrees(const struct image *image, struct cursor listed, const GArray *fdes) {
    g_autofree bool *matched = g_new0(bool, fdes->len);
    uint64_t agreeing = 0;

    for (struct sym_entry entry; image_read(&listed, &entry, sizeof(entry));) {
        uint64_t start = entry.address - image->code_address;
        const struct span *fde = span_holding(fdes, start);

        if (fde && fde->start == start && fde->size == entry.size) {
            size_t number = (size_t)(fde - (const struct span *)fdes->data);

            agreeing += !matched[number];
            matched[number] = true;
        }
    }
    return agreeing && agreeing * 100 >= (uint64_t)fdes->len * AGREEMENT_PERCENT;
}

struct symtab dart_vm_symbols(struct image *image, int socket, const GArray *fdes) {
    struct cursor file =
        image_map_bytes(symtab_ask(socket, &(struct debug_request){.wants_sym_file = true}));
    struct cursor listed = cursor_slice(&file, cursor_u32(&file) * sizeof(struct sym_entry));
    struct cursor names = cursor_slice(&file, cursor_left(&file));

    if (!names.size || !agrees(image, listed, fdes))
        return (struct symtab){image};

    GString *strings = g_string_new(NULL);
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(Elf64_Sym));
    /* What has no size is a label, which may be that of the snapshot in the VM's own code. */
    for (struct sym_entry entry; image_read(&listed, &entry, sizeof(entry));)
        if (entry.size || span_holding(fdes, entry.address - image->code_address))
            symtab_append(entries, entry.address, entry.size, add_name(strings, names, entry));
    return symtab_over(image, entries, cursor_over(strings->str, strings->len));
}

static const Elf64_Phdr *first_code(const struct image *image) {
    for (size_t i = 0; i < image->segments->len; i++)
        if (image_is_code(&g_array_index(image->segments, Elf64_Phdr, i)))
            return &g_array_index(image->segments, Elf64_Phdr, i);
    return NULL;
}

struct image *dart_appended_snapshot(const struct image *image, uint64_t *file_offset) {
    uint64_t end = image->file.size - TRAILER_SIZE;
    struct cursor trailer = image_bytes(image, end, TRAILER_SIZE);
    uint64_t start = cursor_u64(&trailer);
    struct cursor bytes = image_bytes(image, start, end - start);

    if (cursor_u64(&trailer) != APPENDED_MAGIC || bytes.failed || start % sizeof(uint64_t))
        return NULL;

    struct image *snapshot = image_borrow(bytes.data, bytes.size);
    const Elf64_Phdr *own = first_code(image), *appended = snapshot ? first_code(snapshot) : NULL;
    uint64_t distance = own && appended ? start + appended->p_offset - own->p_offset : 0;
    if (distance <= image->code_size || distance >= TABLE_CODE_MAX - snapshot->code_size)
        return NULL;
    snapshot->is_mapped = true;
    image_shift(snapshot, (uint32_t)distance);
    *file_offset = start;
    return snapshot;
}
