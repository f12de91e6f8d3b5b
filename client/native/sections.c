#include "client/native/sections.h"

#include <libdeflate.h>
#include <zstd.h>

#define COMPRESSED_BY_ZSTD 2 /* ELFCOMPRESS_ZSTD */

static bool is_needed(const char *name, bool with_lines) {
    static const char *const needed[] = {"info",        "abbrev", "line_str", "str", "addr",
                                         "str_offsets", "ranges", "rnglists", NULL};

    name = strchr(name, '_') + 1;
    return g_str_equal(name, "line") ? with_lines : g_strv_contains(needed, name);
}

static bool decompress(uint32_t type, struct cursor packed, void *bytes, size_t size) {
    if (type == COMPRESSED_BY_ZSTD)
        return ZSTD_decompress(bytes, size, packed.data, packed.size) == size;

    struct libdeflate_decompressor *state = libdeflate_alloc_decompressor();
    bool done = state && type == ELFCOMPRESS_ZLIB &&
                libdeflate_zlib_decompress(state, packed.data, packed.size, bytes, size, NULL) ==
                    LIBDEFLATE_SUCCESS;

    libdeflate_free_decompressor(state);
    return done;
}

/* libelf knows only zlib before 0.189, and with that this step is most of a small report's time. */
static void unpack(Elf_Scn *section, Elf64_Shdr *header) {
    const Elf64_Chdr *packing = elf64_getchdr(section);
    Elf_Data *data = elf_getdata(section, NULL);

    if (!packing || !data)
        return;

    g_autofree void *bytes = g_try_malloc(packing->ch_size);
    if (!bytes ||
        !decompress(packing->ch_type, cursor_over(packing + 1, data->d_size - sizeof(*packing)),
                    bytes, packing->ch_size))
        return;
    *data = (Elf_Data){g_steal_pointer(&bytes), ELF_T_BYTE, EV_CURRENT, packing->ch_size, 0, 1};
    header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
}

Dwarf *sections_open(const struct file *file, bool with_lines) {
    Elf *elf = file->elf;
    size_t names;

    if (elf_getshdrstrndx(elf, &names) < 0)
        return NULL;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        Elf64_Shdr *header = elf64_getshdr(section);
        const char *name = header ? elf_strptr(elf, names, header->sh_name) : NULL;

        if (!name || !(g_str_has_prefix(name, ".debug_") || g_str_has_prefix(name, ".zdebug_")))
            continue;
        /* libdw unpacks every section that it knows, at once. */
        if (!is_needed(name, with_lines))
            header->sh_type = SHT_NOBITS;
        else if (header->sh_flags & SHF_COMPRESSED)
            unpack(section, header);
    }
    return dwarf_begin_elf(elf, DWARF_C_READ, NULL);
}
