/* An untrusted ELF file. It is read and not mapped, since its owner may cut it short. */
#pragma once

#include <gelf.h>
#include <glib.h>
#include <sys/types.h>

#include "lib/base/cursor.h"

struct file {
    int fd;
    Elf *elf;
    uid_t owner;
    char *path;     /* in the root that it was found in */
    char *build_id; /* in hex, or "" */
};

/* Takes over `fd`, which may be an error. Returns NULL unless it is a 64-bit ELF file. */
struct file *file_new(int fd, const char *path);
void file_free(struct file *file);

/* For the sandbox, which may die of it. The descriptor is not needed afterwards. */
void file_map(struct file *file);

/* NULL if it has none with contents. `file` may be NULL. */
Elf_Scn *file_section(const struct file *file, const char *name);

/* The cursor has failed if there is no such section, or it is too large for a table. */
struct cursor file_section_bytes(Elf_Scn *section);

/* The same for a section that links to another file, which is small. */
struct cursor file_link_bytes(const struct file *file, const char *name);

bool file_has_dwarf(const struct file *file);

/* Up to `size` bytes at an address in a segment that is not writable, or NULL. */
GBytes *file_read_constant(const struct file *file, uint64_t address, size_t size);

/* As .gnu_debuglink has it. */
bool file_has_checksum(const struct file *file, uint32_t crc);

/* The rest of the bytes, in hex (g_free). */
char *file_format_id(struct cursor id);

typedef struct file File;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(File, file_free)
