#include "daemon/worker/symtab.h"

#include <lzma.h>
#include <sys/mman.h>
#include <zlib.h>

#include "lib/base/fd.h"

#define MINI_DEBUG_INFO_MAX (UINT64_C(256) << 20)
#define CRC_CHUNK 65536

/* No tag gives the count. The last symbol ends the chain that starts last. */
static uint64_t count_by_gnu_hash(struct cursor hash) {
    uint32_t n_buckets = cursor_u32(&hash);
    uint32_t first_hashed = cursor_u32(&hash);
    uint32_t n_bloom_words = cursor_u32(&hash);
    uint64_t last = 0;

    cursor_u32(&hash); /* the Bloom filter's shift */
    cursor_bytes(&hash, n_bloom_words * sizeof(uint64_t));
    for (uint32_t i = 0; i < n_buckets && !hash.failed; i++) {
        uint32_t first = cursor_u32(&hash);

        last = MAX(last, first);
    }
    if (last < first_hashed)
        return first_hashed;
    cursor_bytes(&hash, (last - first_hashed) * sizeof(uint32_t));
    while (!(cursor_u32(&hash) & 1) && !hash.failed)
        last++;
    return last + 1;
}

static struct cursor dynamic_bytes(const struct image *image, int64_t tag) {
    uint64_t address = image_dynamic(image, tag);

    return address ? image_at(image, address) : (struct cursor){.failed = true};
}

/* As the dynamic linker finds it, so that section headers are not needed. */
static struct symtab dynamic_table(struct image *image) {
    struct cursor entries = dynamic_bytes(image, DT_SYMTAB);
    struct cursor hash = dynamic_bytes(image, DT_HASH);

    cursor_u32(&hash); /* the number of buckets */
    uint64_t count = cursor_u32(&hash) ?: count_by_gnu_hash(dynamic_bytes(image, DT_GNU_HASH));
    return (struct symtab){image, cursor_slice(&entries, count * sizeof(Elf64_Sym)),
                           dynamic_bytes(image, DT_STRTAB)};
}

uint32_t symtab_imported_name(const struct image *image, uint32_t number) {
    struct cursor entries = dynamic_bytes(image, DT_SYMTAB);

    cursor_seek(&entries, number * sizeof(Elf64_Sym) + offsetof(Elf64_Sym, st_name));
    return cursor_u32(&entries);
}

static bool take_full_table(struct image *image, struct symtab *table) {
    const Elf64_Shdr *section = image ? image_section(image, ".symtab") : NULL;

    if (!section || section->sh_link >= image->sections->len)
        return false;
    *table = (struct symtab){
        image, image_section_bytes(image, section),
        image_section_bytes(image, &g_array_index(image->sections, Elf64_Shdr, section->sh_link))};
    return cursor_left(&table->entries) > 0;
}

static uint32_t checksum(struct image *image) {
    uLong crc = 0;

    for (struct cursor file = image->file; cursor_left(&file);) {
        size_t size = MIN(cursor_left(&file), CRC_CHUNK);

        crc = crc32_z(crc, cursor_bytes(&file, size), size);
        image_consume(image, size);
    }
    return (uint32_t)crc;
}

static int ask_for_debug_file(int socket, const struct debug_request *request) {
    struct fd_parcel parcel;
    char byte;

    if (fd_send(socket, request, sizeof(*request), NULL) < 0 ||
        fd_receive(socket, &byte, sizeof(byte), &parcel) <= 0)
        return -1;
    return parcel.fds[0];
}

static bool take_from_debug_file(const struct image *image, int socket, struct symtab *table) {
    struct cursor link = image_section_bytes(image, image_section(image, ".gnu_debuglink"));
    struct debug_request request = {image->build_id};

    g_strlcpy(request.link, cursor_string(&link), sizeof(request.link));
    cursor_bytes(&link, -link.offset % sizeof(uint32_t));
    uint32_t crc = cursor_u32(&link);

    for (int fd; (fd = ask_for_debug_file(socket, &request)) >= 0;) {
        struct image *debug = image_map(fd);
        bool matches = debug && (image->build_id.size ? memcmp(&debug->build_id, &image->build_id,
                                                               sizeof(struct build_id)) == 0
                                                      : checksum(debug) == crc);

        if (matches && take_full_table(debug, table))
            return true;
    }
    return false;
}

static struct image *unpack_mini_debug_info(const struct image *image) {
    struct cursor packed = image_section_bytes(image, image_section(image, ".gnu_debugdata"));
    uint64_t memory = UINT64_MAX;
    size_t read = 0, written = 0;

    if (packed.failed)
        return NULL;
    /* Only the pages that are written cost anything. */
    uint8_t *data = mmap(NULL, MINI_DEBUG_INFO_MAX, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (data == MAP_FAILED ||
        lzma_stream_buffer_decode(&memory, 0, NULL, packed.data, &read, packed.size, data, &written,
                                  MINI_DEBUG_INFO_MAX) != LZMA_OK)
        return NULL;
    return image_borrow(data, written);
}

void symtab_find_all(struct image *image, int socket, struct symtab tables[SYMTABS]) {
    struct symtab *full = &tables[SYMTAB_FULL];

    tables[SYMTAB_DYNAMIC] = dynamic_table(image);
    if (!take_full_table(image, full) && !take_from_debug_file(image, socket, full) &&
        !take_full_table(unpack_mini_debug_info(image), full))
        *full = (struct symtab){image};
}

bool symtab_next(struct symtab *table, Elf64_Sym *symbol) {
    while (image_read(&table->entries, symbol, sizeof(*symbol))) {
        image_consume(table->image, sizeof(*symbol));
        if (symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS && symbol->st_name)
            return true;
    }
    return false;
}

const char *symtab_name(const struct symtab *table, uint32_t offset, size_t *length) {
    struct cursor strings = table->strings;

    cursor_seek(&strings, offset);
    const char *name = cursor_string(&strings);
    *length = (size_t)(strchrnul(name, '@') - name);
    image_consume(table->image, *length);
    return name;
}
