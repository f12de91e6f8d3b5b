#include "daemon/worker/image.h"

#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define RESIDENT_MAX (1 << 20)
#define NOTE_ALIGNMENT 4

static const struct cursor missing = {.failed = true};

struct cursor image_bytes(const struct image *image, uint64_t offset, uint64_t size) {
    struct cursor file = image->file;

    cursor_seek(&file, offset);
    return cursor_slice(&file, size);
}

struct cursor image_at(const struct image *image, uint64_t address) {
    for (size_t i = 0; i < image->segments->len; i++) {
        const Elf64_Phdr *segment = &g_array_index(image->segments, Elf64_Phdr, i);
        uint64_t skip = address - segment->p_vaddr;

        if (segment->p_type == PT_LOAD && skip < segment->p_filesz)
            return image_bytes(image, segment->p_offset + skip, segment->p_filesz - skip);
    }
    return missing;
}

struct cursor image_section_bytes(const struct image *image, const Elf64_Shdr *section) {
    if (!section || section->sh_type == SHT_NOBITS)
        return missing;
    return image_bytes(image, section->sh_offset, section->sh_size);
}

struct machine_code image_code(const struct image *image, uint64_t start, uint64_t end) {
    struct cursor rest = image_at(image, image->code_address + start);
    const uint8_t *bytes = cursor_bytes(&rest, end - start);

    return (struct machine_code){bytes, (uint32_t)start, bytes ? (uint32_t)(end - start) : 0};
}

const Elf64_Phdr *image_segment(const struct image *image, uint32_t type) {
    for (size_t i = 0; i < image->segments->len; i++)
        if (g_array_index(image->segments, Elf64_Phdr, i).p_type == type)
            return &g_array_index(image->segments, Elf64_Phdr, i);
    return NULL;
}

static const char *section_name(const struct image *image, const Elf64_Shdr *section) {
    return elf_strptr(image->elf, image->section_names, section->sh_name) ?: "";
}

const Elf64_Shdr *image_section(const struct image *image, const char *name) {
    for (size_t i = 0; i < image->sections->len; i++) {
        const Elf64_Shdr *section = &g_array_index(image->sections, Elf64_Shdr, i);

        if (strcmp(section_name(image, section), name) == 0)
            return section;
    }
    return NULL;
}

uint64_t image_dynamic(const struct image *image, int64_t tag) {
    const Elf64_Phdr *segment = image_segment(image, PT_DYNAMIC);
    struct cursor tags = segment ? image_at(image, segment->p_vaddr) : missing;

    for (Elf64_Dyn entry; image_read(&tags, &entry, sizeof(entry)) && entry.d_tag != DT_NULL;)
        if (entry.d_tag == tag)
            return entry.d_un.d_val;
    return 0;
}

bool image_next_relocation(struct image *image, struct relocation_walk *walk,
                           Elf64_Rela *relocation) {
    while (!image_read(&walk->entries, relocation, sizeof(*relocation))) {
        if (walk->section == image->sections->len)
            return false;

        const Elf64_Shdr *section = &g_array_index(image->sections, Elf64_Shdr, walk->section++);
        if (section->sh_type == SHT_RELA && (section->sh_flags & SHF_ALLOC))
            walk->entries = image_section_bytes(image, section);
    }
    image_consume(image, sizeof(*relocation));
    return true;
}

uint64_t image_pointer(struct image *image, uint64_t address) {
    struct relocation_walk walk = {0};
    struct cursor stored = image_at(image, address);

    for (Elf64_Rela relocation; image_next_relocation(image, &walk, &relocation);)
        if (relocation.r_offset == address && ELF64_R_TYPE(relocation.r_info) == ARCH_ELF_RELATIVE)
            return (uint64_t)relocation.r_addend;
    return cursor_u64(&stored);
}

void image_consume(struct image *image, size_t size) {
    image->resident += size;
    if (image->resident >= RESIDENT_MAX && image->is_mapped) {
        madvise((void *)image->file.data, image->file.size, MADV_DONTNEED);
        image->resident = 0;
    }
}

static void find_build_id(struct image *image, uint64_t offset, uint64_t size, uint64_t alignment) {
    struct cursor notes = image_bytes(image, offset, size);

    alignment = MAX(alignment, NOTE_ALIGNMENT);
    for (Elf64_Nhdr note; image_read(&notes, &note, sizeof(note));) {
        struct cursor owner = cursor_padded(&notes, note.n_namesz, alignment);
        struct cursor id = cursor_padded(&notes, note.n_descsz, alignment);

        if (owner.data && note.n_type == NT_GNU_BUILD_ID && owner.size == sizeof(ELF_NOTE_GNU) &&
            memcmp(owner.data, ELF_NOTE_GNU, owner.size) == 0 &&
            id.size <= sizeof(image->build_id.bytes) &&
            image_read(&id, image->build_id.bytes, id.size))
            image->build_id.size = (uint32_t)id.size;
    }
}

static void add_range(struct image *image, uint64_t address, uint64_t size, bool is_plt) {
    uint64_t start = address - image->code_address;

    if (size && start < image->code_size) {
        struct span range = {(uint32_t)start, (uint32_t)MIN(size, image->code_size - start),
                             is_plt};

        g_array_append_val(image->ranges, range);
    }
}

bool image_is_code(const Elf64_Phdr *segment) {
    return segment->p_type == PT_LOAD && (segment->p_flags & PF_X);
}

static void read_segments(struct image *image) {
    uint64_t start = UINT64_MAX, end = 0;

    for (Elf64_Phdr segment; gelf_getphdr(image->elf, (int)image->segments->len, &segment);) {
        g_array_append_val(image->segments, segment);
        if (segment.p_type == PT_NOTE)
            find_build_id(image, segment.p_offset, segment.p_filesz, segment.p_align);
        if (image_is_code(&segment)) {
            start = MIN(start, segment.p_vaddr);
            end = MAX(end, segment.p_vaddr + segment.p_filesz);
        }
    }
    if (start < end) {
        image->code_address = start;
        image->code_size = MIN(end - start, TABLE_CODE_MAX - 1);
    }
}

static void read_sections(struct image *image) {
    static const char *const plts[] = {".plt", ".plt.sec", ".plt.got", ".iplt", NULL};

    elf_getshdrstrndx(image->elf, &image->section_names);
    for (Elf64_Shdr section;
         gelf_getshdr(elf_getscn(image->elf, image->sections->len), &section);) {
        g_array_append_val(image->sections, section);
        /* The segments of a debug file need not point at its notes. */
        if (section.sh_type == SHT_NOTE && (section.sh_flags & SHF_ALLOC))
            find_build_id(image, section.sh_offset, section.sh_size, section.sh_addralign);
        if (section.sh_flags & SHF_EXECINSTR)
            add_range(image, section.sh_addr, section.sh_size,
                      g_strv_contains(plts, section_name(image, &section)));
    }
}

static void add_segment_ranges(struct image *image) {
    for (size_t i = 0; i < image->segments->len; i++) {
        const Elf64_Phdr *segment = &g_array_index(image->segments, Elf64_Phdr, i);

        if (image_is_code(segment))
            add_range(image, segment->p_vaddr, segment->p_filesz, false);
    }
}

struct image *image_borrow(const void *data, size_t size) {
    Elf64_Ehdr header;

    elf_version(EV_CURRENT);
    Elf *elf = elf_memory((char *)data, size);
    if (!gelf_getehdr(elf, &header) || header.e_ident[EI_CLASS] != ELFCLASS64 ||
        header.e_ident[EI_DATA] != ELFDATA2LSB || header.e_machine != ARCH_ELF_MACHINE ||
        (header.e_type != ET_EXEC && header.e_type != ET_DYN)) {
        elf_end(elf);
        return NULL;
    }

    struct image *image = g_new(struct image, 1);
    *image = (struct image){
        .file = cursor_over(data, size),
        .elf = elf,
        .header = header,
        .segments = g_array_new(FALSE, FALSE, sizeof(Elf64_Phdr)),
        .sections = g_array_new(FALSE, FALSE, sizeof(Elf64_Shdr)),
        .ranges = g_array_new(FALSE, FALSE, sizeof(struct span)),
    };
    read_segments(image);
    read_sections(image);
    if (!image->ranges->len)
        add_segment_ranges(image);
    SPAN_SORT(image->ranges, struct span, start);
    return image;
}

struct cursor image_map_bytes(int fd) {
    struct stat status;

    /* The C library's fstat() is a system call that takes paths too, which the sandbox denies. */
    if (syscall(SYS_fstat, fd, &status) < 0)
        return missing;

    void *data = mmap(NULL, (size_t)status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
    return data == MAP_FAILED ? missing : cursor_over(data, (size_t)status.st_size);
}

struct image *image_map(int fd) {
    struct cursor file = image_map_bytes(fd);
    struct image *image = file.failed ? NULL : image_borrow(file.data, file.size);

    if (image)
        image->is_mapped = true;
    return image;
}

void image_shift(struct image *image, uint32_t distance) {
    image->code_address -= distance;
    image->code_size += distance;
    for (size_t i = 0; i < image->ranges->len; i++)
        g_array_index(image->ranges, struct span, i).start += distance;
}
