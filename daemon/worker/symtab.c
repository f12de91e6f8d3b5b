#include "daemon/worker/symtab.h"

#include <lzma.h>
#include <sys/mman.h>
#include <zlib.h>

#include "lib/base/fd.h"

#define MINI_DEBUG_INFO_MAX (UINT64_C(256) << 20)
#define CRC_CHUNK 65536

/* The symbols of one bucket are neighbours, and the low bit of a chain's word marks its last. */
struct gnu_hash {
    uint32_t first_hashed;
    struct cursor buckets;
    struct cursor chains;
};

static struct cursor dynamic_bytes(const struct image *image, int64_t tag) {
    uint64_t address = image_dynamic(image, tag);

    return address ? image_at(image, address) : (struct cursor){.failed = true};
}

static struct gnu_hash read_gnu_hash(const struct image *image) {
    struct cursor bytes = dynamic_bytes(image, DT_GNU_HASH);
    uint32_t n_buckets = cursor_u32(&bytes);
    struct gnu_hash hash = {.first_hashed = cursor_u32(&bytes)};
    uint32_t n_bloom_words = cursor_u32(&bytes);

    cursor_u32(&bytes); /* the Bloom filter's shift */
    cursor_bytes(&bytes, n_bloom_words * sizeof(uint64_t));
    hash.buckets = cursor_slice(&bytes, n_buckets * sizeof(uint32_t));
    hash.chains = bytes;
    return hash;
}

/* The number after the last symbol of the chain that starts with symbol `first`. */
static uint64_t chain_end(struct gnu_hash hash, uint64_t first) {
    if (!first || first < hash.first_hashed)
        return first;
    cursor_bytes(&hash.chains, (first - hash.first_hashed) * sizeof(uint32_t));
    while (!(cursor_u32(&hash.chains) & 1) && !hash.chains.failed)
        first++;
    return first + 1;
}

/* No tag gives the count, but either hash table implies it. */
static uint64_t count_dynamic_symbols(const struct image *image) {
    struct cursor plain = dynamic_bytes(image, DT_HASH);
    struct gnu_hash hash = read_gnu_hash(image);
    uint32_t last_chain = 0;

    while (cursor_left(&hash.buckets)) {
        uint32_t first = cursor_u32(&hash.buckets);

        last_chain = MAX(last_chain, first);
    }
    cursor_u32(&plain); /* the number of buckets */
    return cursor_u32(&plain) ?: chain_end(hash, last_chain);
}

/* As the dynamic linker finds it, so that section headers are not needed. */
static struct symtab dynamic_table(struct image *image) {
    struct cursor entries = dynamic_bytes(image, DT_SYMTAB);

    return (struct symtab){image,
                           cursor_slice(&entries, count_dynamic_symbols(image) * sizeof(Elf64_Sym)),
                           dynamic_bytes(image, DT_STRTAB)};
}

struct symtab symtab_narrow(struct symtab dynamic, const char *name) {
    struct gnu_hash hash = read_gnu_hash(dynamic.image);

    if (!hash.buckets.size)
        return dynamic;
    /* A few scattered reads can make much of the table resident, where its pages are large. */
    image_consume(dynamic.image, dynamic.entries.size);
    cursor_seek(&hash.buckets, elf_gnu_hash(name) * sizeof(uint32_t) % hash.buckets.size);

    uint64_t first = cursor_u32(&hash.buckets);
    cursor_seek(&dynamic.entries, first * sizeof(Elf64_Sym));
    dynamic.entries =
        cursor_slice(&dynamic.entries, (chain_end(hash, first) - first) * sizeof(Elf64_Sym));
    return dynamic;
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

int symtab_ask(int socket, const struct debug_request *request) {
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

    for (int fd; (fd = symtab_ask(socket, &request)) >= 0;) {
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
    tables[SYMTAB_RUNTIME] = (struct symtab){image};
    if (!take_full_table(image, full) && !take_from_debug_file(image, socket, full) &&
        !take_full_table(unpack_mini_debug_info(image), full))
        *full = (struct symtab){image};
}

void symtab_append(GArray *entries, uint64_t address, uint64_t size, uint32_t name) {
    Elf64_Sym entry = {name, ELF64_ST_INFO(STB_GLOBAL, STT_FUNC), .st_shndx = SHN_XINDEX,
                       .st_value = address, .st_size = size};

    g_array_append_val(entries, entry);
}

struct symtab symtab_over(struct image *image, const GArray *entries, struct cursor strings) {
    return (struct symtab){image, cursor_over(entries->data, entries->len * sizeof(Elf64_Sym)),
                           strings};
}

bool symtab_find(struct symtab dynamic, const char *name, Elf64_Sym *symbol) {
    struct symtab few = symtab_narrow(dynamic, name);

    while (symtab_next(&few, symbol))
        if (symtab_is_named(&few, symbol, name))
            return true;
    return false;
}

bool symtab_defines(struct symtab dynamic, const char *name) {
    return symtab_find(dynamic, name, &(Elf64_Sym){0});
}

/* In an ELF file the first string is empty, but not in the tables that runtimes keep. */
static bool has_name(const struct symtab *table, const Elf64_Sym *symbol) {
    return symbol->st_name || (table->strings.size && *table->strings.data);
}

bool symtab_next(struct symtab *table, Elf64_Sym *symbol) {
    while (image_read(&table->entries, symbol, sizeof(*symbol))) {
        image_consume(table->image, sizeof(*symbol));
        if (symbol->st_shndx != SHN_UNDEF && symbol->st_shndx != SHN_ABS && has_name(table, symbol))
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
