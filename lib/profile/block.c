#include "lib/profile/block.h"

#include <errno.h>
#include <sys/stat.h>
#include <xxhash.h>
#include <zstd.h>

#include "lib/base/fd.h"

#define COMPRESSION_LEVEL 1
#define PIECE_MIN 1024 /* bytes that are worth a zstd frame of their own */

G_STATIC_ASSERT(G_BYTE_ORDER == G_LITTLE_ENDIAN);
G_STATIC_ASSERT(sizeof(struct segment_header) == 24 && sizeof(struct block_header) == 48);

static const uint8_t magic[8] = {0x89, 'J', 'I', 'T', 'P', 'R', 'O', 'F'};

static void free_decompressor(void *context) {
    ZSTD_freeDCtx(context);
}

static GPrivate decompressor = G_PRIVATE_INIT(free_decompressor);

/* Each column has its own statistics, so a piece ends after one. Returns its size. */
static size_t take_piece(struct cursor *body) {
    size_t start = body->offset;

    while (cursor_left(body) && body->offset - start < PIECE_MIN) {
        cursor_uleb(body);
        cursor_bytes(body, cursor_uleb(body));
    }
    return (body->failed ? body->size : body->offset) - start;
}

/* A compressor takes half a megabyte, so one is kept for all threads. Returns as zstd does. */
static size_t compress_body(uint8_t *stored, size_t capacity, const GByteArray *body) {
    static ZSTD_CCtx *spare;
    ZSTD_CCtx *context = __atomic_exchange_n(&spare, NULL, __ATOMIC_ACQ_REL) ?: ZSTD_createCCtx();
    size_t size = 0;

    if (!context)
        return SIZE_MAX;
    for (struct cursor rest = cursor_over(body->data, body->len);
         cursor_left(&rest) && !ZSTD_isError(size);) {
        const uint8_t *piece = body->data + rest.offset;
        size_t more = ZSTD_compressCCtx(context, stored + size, capacity - size, piece,
                                        take_piece(&rest), COMPRESSION_LEVEL);

        size = ZSTD_isError(more) ? more : size + more;
    }
    ZSTD_freeCCtx(__atomic_exchange_n(&spare, context, __ATOMIC_ACQ_REL));
    return size;
}

/* Both headers end in the hash of what comes before. */
static uint32_t header_hash(const void *header, size_t size) {
    return XXH32(header, size - sizeof(uint32_t), 0);
}

void block_put_segment_header(GByteArray *out, uint32_t compatible) {
    struct segment_header header = {.version = SEGMENT_VERSION, .compatible = compatible};

    memcpy(header.magic, magic, sizeof(magic));
    header.hash = header_hash(&header, sizeof(header));
    g_byte_array_append(out, (const uint8_t *)&header, sizeof(header));
}

int block_put(GByteArray *out, struct block_header header, const GByteArray *body) {
    size_t capacity = ZSTD_compressBound(body->len) +
                      MIN(body->len / PIECE_MIN, COLUMN_COUNT) * ZSTD_compressBound(0);

    if (capacity > BLOCK_BODY_MAX)
        return -EMSGSIZE;

    g_autofree uint8_t *stored = g_malloc(capacity);
    size_t size = compress_body(stored, capacity, body);
    if (ZSTD_isError(size))
        return -ENOMEM;

    header.stored_size = (uint32_t)size;
    header.body_size = body->len;
    header.body_hash = XXH32(stored, size, 0);
    header.hash = header_hash(&header, sizeof(header));
    g_byte_array_append(out, (const uint8_t *)&header, sizeof(header));
    g_byte_array_append(out, stored, header.stored_size);
    return 0;
}

int block_walk_start(struct block_walk *walk, int fd) {
    struct stat status;

    if (fstat(fd, &status) < 0)
        return -errno;
    if (!S_ISREG(status.st_mode))
        return S_ISDIR(status.st_mode) ? -EISDIR : -ESPIPE;
    /* Eviction unlinks and empties a segment under its readers. Any other empty file is wrong. */
    if (status.st_size == 0 && status.st_nlink > 0)
        return -EBADMSG;
    *walk = (struct block_walk){.fd = fd, .size = (uint64_t)status.st_size};
    return 0;
}

/* Returns `step` if the header is whole and sound. */
static int take_header(struct cursor *cursor, void *header, size_t size, enum block_step step) {
    const void *bytes = cursor_bytes(cursor, size - sizeof(uint32_t));
    uint32_t hash = cursor_u32(cursor);

    if (cursor->failed)
        return BLOCK_STEP_TORN;
    memcpy(header, bytes, size);
    return hash == header_hash(header, size) ? (int)step : BLOCK_STEP_DAMAGED;
}

static int take_segment_header(struct block_walk *walk, struct cursor *cursor) {
    struct segment_header *header = &walk->segment;
    int step = take_header(cursor, header, sizeof(*header), BLOCK_STEP_SEGMENT);

    if (step != BLOCK_STEP_SEGMENT)
        return step;
    if (header->version != SEGMENT_VERSION || header->incompatible)
        return -EPROTONOSUPPORT;
    walk->next += sizeof(*header);
    return step;
}

static int take_block_header(struct block_walk *walk, struct cursor *cursor) {
    struct block_header *header = &walk->block;
    int step = take_header(cursor, header, sizeof(*header), BLOCK_STEP_BLOCK);

    if (step != BLOCK_STEP_BLOCK)
        return step;
    if (sizeof(*header) + header->stored_size > walk->size - walk->offset)
        return BLOCK_STEP_TORN;
    walk->next += sizeof(*header) + header->stored_size;
    return step;
}

int block_walk_step(struct block_walk *walk) {
    uint8_t bytes[sizeof(struct block_header)];

    walk->offset = walk->next;
    if (walk->offset == walk->size)
        return BLOCK_STEP_END;

    size_t wanted = MIN(sizeof(bytes), walk->size - walk->offset);
    ssize_t n = fd_read_at(walk->fd, bytes, wanted, walk->offset);
    if (n < 0)
        return (int)n;
    if ((size_t)n < wanted)
        return BLOCK_STEP_DAMAGED; /* it was there when the walk began */

    struct cursor cursor = cursor_over(bytes, wanted);
    if (wanted >= sizeof(magic) && memcmp(bytes, magic, sizeof(magic)) == 0)
        return take_segment_header(walk, &cursor);
    return walk->offset ? take_block_header(walk, &cursor) : -EBADMSG;
}

int block_load(const struct block_walk *walk, uint8_t **body, struct columns_in *in) {
    const struct block_header *header = &walk->block;

    if (header->stored_size > BLOCK_BODY_MAX || header->body_size > BLOCK_BODY_MAX)
        return -EBADMSG;
    if (!g_private_get(&decompressor))
        g_private_set(&decompressor, ZSTD_createDCtx());
    if (!g_private_get(&decompressor))
        return -ENOMEM;

    g_autofree uint8_t *stored = g_malloc(header->stored_size);
    ssize_t n = fd_read_at(walk->fd, stored, header->stored_size, walk->offset + sizeof(*header));
    if (n < 0)
        return (int)n;
    if (n != header->stored_size || XXH32(stored, header->stored_size, 0) != header->body_hash)
        return -EBADMSG;

    g_autofree uint8_t *bytes = g_malloc(header->body_size);
    if (ZSTD_decompressDCtx(g_private_get(&decompressor), bytes, header->body_size, stored,
                            header->stored_size) != header->body_size)
        return -EBADMSG;
    columns_parse(in, bytes, header->body_size);
    *body = g_steal_pointer(&bytes);
    return 0;
}
