#include "client/native/sections.h"

#include <zstd.h>

#define COMPRESSED_BY_ZSTD 2 /* ELFCOMPRESS_ZSTD */

static bool is_needed(const char *name) {
    static const char *const needed[] = {"info", "abbrev",      "line",   "line_str", "str",
                                         "addr", "str_offsets", "ranges", "rnglists", NULL};

    return g_strv_contains(needed, strchr(name, '_') + 1);
}

/* libelf knows only zlib before 0.189. */
static void unpack_zstd(Elf_Scn *section, Elf64_Shdr *header) {
    const Elf64_Chdr *packing = elf64_getchdr(section);
    Elf_Data *data = elf_getdata(section, NULL);

    if (!packing || !data || packing->ch_type != COMPRESSED_BY_ZSTD)
        return;

    void *bytes = g_try_malloc(packing->ch_size);
    size_t size = ZSTD_decompress(bytes, bytes ? packing->ch_size : 0, packing + 1,
                                  data->d_size - sizeof(*packing));
    if (ZSTD_isError(size))
        return;
    *data = (Elf_Data){bytes, ELF_T_BYTE, EV_CURRENT, size, 0, 1};
    header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
}

Dwarf *sections_open(const struct file *file) {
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
        if (!is_needed(name))
            header->sh_type = SHT_NOBITS;
        else if (header->sh_flags & SHF_COMPRESSED)
            unpack_zstd(section, header);
    }
    return dwarf_begin_elf(elf, DWARF_C_READ, NULL);
}
