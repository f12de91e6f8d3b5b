#include "client/native/file.h"

#include <unistd.h>
#include <zlib.h>

#include "lib/base/fd.h"

#define BUILD_ID_MAX 64
#define NOTES_MAX 4096
#define NOTE_ALIGNMENT 4
#define HEADERS_MAX 1024 /* of segments, and of sections */
#define TABLE_MAX (256U << 20)
#define STRINGS_MAX (64U << 10) /* the names of sections, or a link */
#define CRC_CHUNK 65536
#define CRC_SIZE_MAX (UINT64_C(2) << 30)

char *file_format_id(struct cursor id) {
    GString *hex = g_string_new(NULL);

    while (cursor_left(&id) && id.size - id.offset <= BUILD_ID_MAX)
        g_string_append_printf(hex, "%02x", cursor_u8(&id));
    return g_string_free(hex, false);
}

static char *find_build_id_at(int fd, uint64_t offset, uint64_t size, uint64_t alignment) {
    uint8_t bytes[NOTES_MAX];
    ssize_t got = fd_read_at(fd, bytes, MIN(size, sizeof(bytes)), offset);

    alignment = MAX(alignment, NOTE_ALIGNMENT);
    for (struct cursor notes = cursor_over(bytes, MAX(got, 0)); cursor_left(&notes);) {
        uint32_t owner_size = cursor_u32(&notes), id_size = cursor_u32(&notes);
        uint32_t type = cursor_u32(&notes);
        struct cursor owner = cursor_padded(&notes, owner_size, alignment);
        struct cursor id = cursor_padded(&notes, id_size, alignment);

        if (type == NT_GNU_BUILD_ID && g_str_equal(cursor_string(&owner), ELF_NOTE_GNU))
            return file_format_id(id);
    }
    return NULL;
}

/* A debug file's segments need not point at its notes, and a binary need not have sections. */
static char *find_build_id(int fd, Elf *elf) {
    char *id = NULL;
    Elf64_Shdr section;
    Elf64_Phdr segment;

    for (size_t i = 0; !id && gelf_getshdr(elf_getscn(elf, i), &section); i++)
        if (section.sh_type == SHT_NOTE)
            id = find_build_id_at(fd, section.sh_offset, section.sh_size, section.sh_addralign);
    for (int i = 0; !id && gelf_getphdr(elf, i, &segment); i++)
        if (segment.p_type == PT_NOTE)
            id = find_build_id_at(fd, segment.p_offset, segment.p_filesz, segment.p_align);
    return id ?: g_strdup("");
}

/* libelf allocates for as many headers as a file claims, and a sparse one can hold billions. */
static bool is_plausible(int fd) {
    Elf64_Ehdr header;

    return fd_read_at(fd, &header, sizeof(header), 0) == sizeof(header) &&
           memcmp(header.e_ident, ELFMAG, SELFMAG) == 0 && header.e_ident[EI_CLASS] == ELFCLASS64 &&
           header.e_ident[EI_DATA] == ELFDATA2LSB && header.e_phnum <= HEADERS_MAX &&
           header.e_shnum <= HEADERS_MAX && (header.e_shnum || !header.e_shoff);
}

struct file *file_new(int fd, const char *path) {
    auto_close int owned = fd;
    struct stat about;

    elf_version(EV_CURRENT);
    Elf *elf = fstat(fd, &about) == 0 && is_plausible(fd) ? elf_begin(fd, ELF_C_READ, NULL) : NULL;
    if (!elf)
        return NULL;

    struct file file = {fd_take(&owned), elf, about.st_uid, g_strdup(path), find_build_id(fd, elf)};
    return g_memdup2(&file, sizeof(file));
}

void file_free(struct file *file) {
    if (!file)
        return;
    elf_end(file->elf);
    close(file->fd);
    g_free(file->path);
    g_free(file->build_id);
    g_free(file);
}

void file_map(struct file *file) {
    if (file)
        file->elf = elf_begin(file->fd, ELF_C_READ_MMAP_PRIVATE, NULL);
}

static struct cursor read_section(Elf_Scn *section, size_t limit) {
    const Elf64_Shdr *header = elf64_getshdr(section);
    const Elf_Data *data = header && header->sh_size <= limit ? elf_rawdata(section, NULL) : NULL;

    return data && data->d_buf ? cursor_over(data->d_buf, data->d_size)
                               : (struct cursor){.failed = true};
}

struct cursor file_section_bytes(Elf_Scn *section) {
    return read_section(section, TABLE_MAX);
}

struct cursor file_link_bytes(const struct file *file, const char *name) {
    return read_section(file_section(file, name), STRINGS_MAX);
}

Elf_Scn *file_section(const struct file *file, const char *name) {
    size_t index;

    if (!file || elf_getshdrstrndx(file->elf, &index) < 0)
        return NULL;

    struct cursor names = read_section(elf_getscn(file->elf, index), STRINGS_MAX);
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        const Elf64_Shdr *header = elf64_getshdr(section);
        struct cursor at = names;

        if (!header || header->sh_type == SHT_NOBITS)
            continue;
        cursor_seek(&at, header->sh_name);

        const char *found = cursor_bytes(&at, strlen(name) + 1);
        if (found && memcmp(found, name, strlen(name) + 1) == 0)
            return section;
    }
    return NULL;
}

bool file_has_dwarf(const struct file *file) {
    return file_section(file, ".debug_info") || file_section(file, ".zdebug_info");
}

GBytes *file_read_constant(const struct file *file, uint64_t address, size_t size) {
    Elf64_Phdr segment;

    for (int i = 0; gelf_getphdr(file->elf, i, &segment); i++) {
        uint64_t skip = address - segment.p_vaddr;

        if (segment.p_type != PT_LOAD || skip >= segment.p_filesz ||
            (segment.p_flags & (PF_W | PF_X)) == PF_W)
            continue;
        size = MIN(size, segment.p_filesz - skip);

        g_autofree void *bytes = g_malloc(size);
        ssize_t got = fd_read_at(file->fd, bytes, size, segment.p_offset + skip);
        return got > 0 ? g_bytes_new_take(g_steal_pointer(&bytes), (size_t)got) : NULL;
    }
    return NULL;
}

bool file_has_checksum(const struct file *file, uint32_t crc) {
    uint8_t chunk[CRC_CHUNK];
    uLong sum = 0;
    ssize_t got;

    for (uint64_t at = 0; (got = fd_read_at(file->fd, chunk, sizeof(chunk), at)) > 0; at += got) {
        if (at > CRC_SIZE_MAX)
            return false;
        sum = crc32_z(sum, chunk, (size_t)got);
    }
    return got == 0 && sum == crc;
}
