/*
 * What passes between the daemon and a worker, which the daemon does not trust.
 *
 * The worker's only descriptor is a socket, its standard input. The first message brings a memfd
 * for the result and the file. After that the worker may send debug requests, each answered with
 * the next candidate file or with none. The result is its parts, then a `struct result`.
 */
#pragma once

#include <limits.h>
#include <stdint.h>

#include "daemon/worker/binary.h"

#define WORKER_SECONDS_MAX 20
#define WORKER_EXIT_NOT_ELF 2
#define RESULT_SIZE_MAX (UINT32_C(256) << 20)
#define RESULT_ALIGNMENT 8
#define RESULT_SEGMENTS_MAX 64

struct build_id {
    uint32_t size;
    uint8_t bytes[BINARY_BUILD_ID_MAX];
};

/* Not a path: the daemon decides where debug files may be. */
struct debug_request {
    struct build_id build_id;
    char link[NAME_MAX + 1];
    uint8_t wants_sym_file; /* not ELF, but the list that Dart keeps beside a stripped VM */
};

/*
 * Names lie end to end, each with its NUL, in blocks that are compressed one by one. A name is
 * known by its block and its offset there, and may stand for a PLT stub that leads to it.
 */
#define NAME_OFFSET_BITS 11
#define NAME_BLOCK_FULL (1U << NAME_OFFSET_BITS) /* a name starts below this */
#define NAME_LENGTH_MAX 16384
#define NAME_BLOCK_MAX (NAME_BLOCK_FULL + NAME_LENGTH_MAX)
#define NAME_PLT (1U << 31)
#define NAME_BLOCKS_MAX (NAME_PLT >> NAME_OFFSET_BITS)

enum result_part {
    RESULT_NAMES,
    RESULT_BLOCKS,   /* uint32_t: where each block of names ends */
    RESULT_SYMBOLS,  /* sorted spans that do not overlap; the value is a name */
    RESULT_UNWIND,   /* a table */
    RESULT_SEGMENTS, /* struct result_segment: the executable ones */
    RESULT_PARTS,
};

struct result_segment {
    uint64_t offset;
    uint64_t size;
    uint64_t address;
};

struct result {
    struct {
        uint32_t offset;
        uint32_t size;
    } parts[RESULT_PARTS];
    uint64_t code_address; /* what the symbols and the table count from */
    uint64_t dart_from;
    struct build_id build_id;
    uint32_t runtime; /* its row in runtimes[], or n_runtimes */
    char runtime_version[sizeof(((struct binary *)0)->runtime_version)];
    struct runtime_facts runtime_facts;
    struct allocators allocators;
    struct gc_probes gc_probes;
};

/* Takes the result from a memfd that it seals. Returns 0, -ECHILD if it is malformed, or -errno. */
int result_read(int memfd, struct binary **binary);
