/* Writes the worker's result as it is made, so that little of it is ever in the worker's memory. */
#pragma once

#include <zstd.h>

#include "daemon/worker/result.h"

struct output {
    struct result result;
    int fd;
    enum result_part part; /* the one being written; RESULT_NAMES comes first */
    uint32_t size;
    GByteArray *pending;
    GByteArray *block; /* of names, not yet compressed */
    GArray *block_ends;
    ZSTD_CCtx *compressor;
};

/* A failure to write ends the process, here and below. */
void output_start(struct output *output, int fd);

/* Returns the name's number. All names come before any other part. */
uint32_t output_name(struct output *output, const char *name, size_t length);

void output_begin_part(struct output *output, enum result_part part);
void output_write(struct output *output, const void *data, size_t size);
void output_finish(struct output *output);
