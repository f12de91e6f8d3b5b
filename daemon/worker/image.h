/*
 * An untrusted ELF file, mapped into the worker. Like most of what the worker makes it lives until
 * the process ends. The code is everything executable, and spans count from its first byte.
 */
#pragma once

#include <gelf.h>
#include <glib.h>

#include "daemon/worker/arch/code.h"
#include "daemon/worker/result.h"
#include "daemon/worker/span.h"
#include "lib/base/cursor.h"

struct image {
    struct cursor file;
    Elf *elf;
    Elf64_Ehdr header;
    GArray *segments; /* of Elf64_Phdr */
    GArray *sections; /* of Elf64_Shdr; there may be none */
    size_t section_names;
    uint64_t code_address;
    uint64_t code_size;
    GArray *
        ranges; /* sorted spans: executable sections, else segments. The value is true for a PLT. */
    struct build_id build_id;
    bool is_mapped;
    size_t resident; /* an estimate of the bytes of the mapping that were read */
};

/* These return NULL unless it is a program or a library for this machine. */
struct image *image_map(int fd);
struct image *image_borrow(const void *data, size_t size);

/* Any file, or a failed cursor. */
struct cursor image_map_bytes(int fd);

/* Has its spans count from that far before its code. */
void image_shift(struct image *image, uint32_t distance);

/* Accounts for `size` bytes read, and now and then gives back the pages of the mapping. */
void image_consume(struct image *image, size_t size);

/* These return a failed cursor for what is not in the file. */
struct cursor image_bytes(const struct image *image, uint64_t offset, uint64_t size);
struct cursor image_at(const struct image *image, uint64_t address); /* to the end of its segment */
struct cursor image_section_bytes(const struct image *image, const Elf64_Shdr *section);

/* Empty if it is not all in the file. */
struct machine_code image_code(const struct image *image, uint64_t start, uint64_t end);

bool image_is_code(const Elf64_Phdr *segment);
const Elf64_Phdr *image_segment(const struct image *image, uint32_t type);
const Elf64_Shdr *image_section(const struct image *image, const char *name);

/* The value of a tag in the dynamic section, or 0. */
uint64_t image_dynamic(const struct image *image, int64_t tag);

/* Starts zeroed. */
struct relocation_walk {
    size_t section;
    struct cursor entries;
};

bool image_next_relocation(struct image *image, struct relocation_walk *walk,
                           Elf64_Rela *relocation);

/* The ELF address that the pointer at `address` holds once it has been relocated. */
uint64_t image_pointer(struct image *image, uint64_t address);

/* Copies the next `size` bytes to a structure, which stays as it was if they are not there. */
static inline bool image_read(struct cursor *cursor, void *structure, size_t size) {
    const void *bytes = cursor_bytes(cursor, size);

    if (bytes)
        memcpy(structure, bytes, size);
    return bytes;
}
