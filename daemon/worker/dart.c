#include "daemon/worker/dart.h"

#define APPENDED_MAGIC 0xf6f6dcdc
#define TRAILER_SIZE 16
#define SYM_ENTRY_SIZE 12

/* A few functions in assembly have a symbol and an FDE of different sizes. */
#define AGREEMENT_PERCENT 99

bool dart_is_vm(struct symtab dynamic) {
    return symtab_defines(dynamic, "Dart_Initialize");
}

bool dart_is_snapshot(struct symtab dynamic) {
    return symtab_defines(dynamic, "_kDartIsolateSnapshotInstructions");
}

/* The file cuts a name at its first bracket, which leaves little of one in a nameless namespace. */
static uint32_t add_name(GString *strings, struct cursor names, uint32_t offset, uint32_t address) {
    uint32_t added = (uint32_t)strings->len;

    cursor_seek(&names, offset);
    const char *name = cursor_string(&names);
    g_string_append_len(strings, name, (gssize)strnlen(name, NAME_LENGTH_MAX));
    if (!*name || g_str_has_suffix(name, "::"))
        g_string_append_printf(strings, "(anonymous namespace)::%#x", address);
    g_string_append_c(strings, '\0');
    return added;
}

/* The file is a count, then an address, a size and a name's offset for each, then the names. */
struct symtab dart_vm_symbols(struct image *image, int socket, const GArray *fdes) {
    struct cursor file =
        image_map_bytes(symtab_ask(socket, &(struct debug_request){.wants_sym_file = true}));
    struct cursor listed = cursor_slice(&file, (uint64_t)cursor_u32(&file) * SYM_ENTRY_SIZE);
    struct cursor names = cursor_slice(&file, cursor_left(&file));
    GString *strings = g_string_new(NULL);
    g_autofree bool *matched = g_new0(bool, fdes->len);
    GArray *entries = g_array_new(FALSE, FALSE, sizeof(Elf64_Sym));
    uint64_t agreeing = 0;

    while (cursor_left(&listed)) {
        uint32_t address = cursor_u32(&listed), size = cursor_u32(&listed);
        uint32_t name = cursor_u32(&listed);
        const struct span *fde = span_holding(fdes, address - image->code_address);

        /* It has no build id, but another build's functions would not have these very bounds. */
        if (fde && fde->start == address - image->code_address && fde->size == size) {
            size_t number = (size_t)(fde - (const struct span *)fdes->data);

            agreeing += !matched[number];
            matched[number] = true;
        }
        /* What has no size is a label, which may be that of the snapshot in the VM's own code. */
        if (size || fde)
            symtab_append(entries, address, size, add_name(strings, names, name, address));
    }
    if (!agreeing || agreeing * 100 < (uint64_t)fdes->len * AGREEMENT_PERCENT)
        g_array_set_size(entries, 0);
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
