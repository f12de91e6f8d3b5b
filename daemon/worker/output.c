#include "daemon/worker/output.h"

#include <stdlib.h>
#include <unistd.h>

#include "lib/base/fd.h"

#define PENDING_MAX 65536
#define COMPRESSION_LEVEL (-1) /* without entropy coding, which doubles the time of both sides */

static void require(bool condition) {
    if (!condition)
        _exit(EXIT_FAILURE);
}

static void flush(struct output *output) {
    require(fd_write_all(output->fd, output->pending->data, output->pending->len) == 0);
    g_byte_array_set_size(output->pending, 0);
}

static void append(struct output *output, const void *data, size_t size) {
    if (output->pending->len + size > PENDING_MAX)
        flush(output);
    if (size > PENDING_MAX)
        require(fd_write_all(output->fd, data, size) == 0);
    else
        g_byte_array_append(output->pending, data, (guint)size);
    output->size += (uint32_t)size;
}

void output_write(struct output *output, const void *data, size_t size) {
    append(output, data, size);
    output->result.parts[output->part].size += (uint32_t)size;
}

void output_start(struct output *output, int fd) {
    *output = (struct output){
        .fd = fd,
        .part = RESULT_NAMES,
        .pending = g_byte_array_new(),
        .block = g_byte_array_new(),
        .block_ends = g_array_new(FALSE, FALSE, sizeof(uint32_t)),
        .compressor = ZSTD_createCCtx(),
    };
}

static void end_block(struct output *output) {
    char packed[ZSTD_COMPRESSBOUND(NAME_BLOCK_MAX)];
    size_t size = ZSTD_compressCCtx(output->compressor, packed, sizeof(packed), output->block->data,
                                    output->block->len, COMPRESSION_LEVEL);

    require(!ZSTD_isError(size) && output->block_ends->len < NAME_BLOCKS_MAX);
    output_write(output, packed, size);
    g_array_append_val(output->block_ends, output->size);
    g_byte_array_set_size(output->block, 0);
}

uint32_t output_name(struct output *output, const char *name, size_t length) {
    if (output->block->len >= NAME_BLOCK_FULL)
        end_block(output);

    uint32_t number = output->block_ends->len << NAME_OFFSET_BITS | output->block->len;
    g_byte_array_append(output->block, (const uint8_t *)name, MIN(length, NAME_LENGTH_MAX));
    g_byte_array_append(output->block, (const uint8_t *)"", 1);
    return number;
}

void output_begin_part(struct output *output, enum result_part part) {
    static const uint8_t zeros[RESULT_ALIGNMENT];

    if (output->block->len)
        end_block(output);
    append(output, zeros, -output->size % RESULT_ALIGNMENT);
    output->part = part;
    output->result.parts[part].offset = output->size;
}

void output_finish(struct output *output) {
    output_begin_part(output, RESULT_BLOCKS);
    output_write(output, output->block_ends->data, output->block_ends->len * sizeof(uint32_t));
    append(output, &output->result, sizeof(output->result));
    flush(output);
}
