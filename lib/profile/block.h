/*
 * The framing of a profile: segment headers, and checksummed zstd blocks. See docs/format.md.
 * What is read is not trusted, and may be truncated while it is read.
 */
#pragma once

#include "lib/profile/columns.h"
#include "lib/profile/model.h"

#define SEGMENT_VERSION 1
#define SEGMENT_TOTALS 1u /* a compatible flag: its samples are per-minute totals */
#define SEGMENT_COMPATIBLE_KNOWN SEGMENT_TOTALS

#define BLOCK_BODY_MAX (16u << 20) /* compressed or not */
#define BLOCK_SAMPLES_MAX 16384
#define BLOCK_RESTARTS 1u /* a flag of BLOCK_STACKS: the tree starts again */

enum block_type {
    BLOCK_NAMES = 1,
    BLOCK_STACKS,
    BLOCK_SAMPLES,
    BLOCK_RENAMES,
    BLOCK_NOTES,
    BLOCK_RECORDS, /* its flags are their enum profile_record_kind */
};

/* These two are laid out as they are stored. */
struct segment_header {
    uint8_t magic[8];
    uint32_t version;
    uint32_t compatible;   /* whoever does not know one may read the segment, but not change it */
    uint32_t incompatible; /* whoever does not know one may do neither */
    uint32_t hash;
};

struct block_header {
    uint16_t type;
    uint16_t flags;
    uint32_t stored_size;
    uint32_t body_size;
    uint32_t n_samples;
    uint64_t first, last; /* the times of the earliest and the latest sample */
    uint64_t wall_offset;
    uint32_t body_hash;
    uint32_t hash;
};

/* The wall times that a block covers. One of records covers none if they all have versions. */
static inline struct profile_span block_span(const struct block_header *block) {
    if ((block->type != BLOCK_SAMPLES && block->type != BLOCK_RECORDS) ||
        block->first > block->last)
        return PROFILE_SPAN_EMPTY;
    return (struct profile_span){block->first + block->wall_offset,
                                 block->last + block->wall_offset};
}

void block_put_segment_header(GByteArray *out, uint32_t compatible);

/* Fills in the header's sizes and hashes. Returns 0 or -errno. */
int block_put(GByteArray *out, struct block_header header, const GByteArray *body);

/* A position in a file, and the header that was read there. */
struct block_walk {
    int fd;
    uint64_t size; /* of the file when the walk began */
    uint64_t offset;
    uint64_t next;
    struct segment_header segment;
    struct block_header block;
};

enum block_step {
    BLOCK_STEP_END,
    BLOCK_STEP_SEGMENT,
    BLOCK_STEP_BLOCK,
    BLOCK_STEP_TORN,
    BLOCK_STEP_DAMAGED,
};

int block_walk_start(struct block_walk *walk, int fd);

/*
 * Moves to the next header. Returns an enum block_step, -EBADMSG if the file does not start as a
 * profile, -EPROTONOSUPPORT at a segment that this release cannot read, or another -errno.
 */
int block_walk_step(struct block_walk *walk);

/* Parses the current block into `in`, which borrows *body (g_free). -EBADMSG if it is damaged. */
int block_load(const struct block_walk *walk, uint8_t **body, struct columns_in *in);
