/* One compilation in one process image, where a frame found it. */
#pragma once

#include <xxhash.h>

#include "bpf/runtime/note.h"
#include "daemon/codemap/codemap.h"

struct version {
    uint64_t id;
    struct code *code;
    uint64_t start;
    uint64_t size;            /* 0 if it has no machine code of its own */
    bool noted;               /* it comes from a runtime's reader, not from the code map */
    struct runtime_note note; /* that the reader can check it by */
};

/* `seed` stands for the process image. A region that moves stays the same version. */
static inline struct version version_of_region(const struct region *region, uint64_t seed) {
    struct code *code = region->code;

    return (struct version){XXH3_64bits_withSeed(&code->serial, sizeof(code->serial), seed), code,
                            region->span.start, region->span.end - region->span.start};
}

/* By its key, since a reader may forget code and read it again. */
static inline struct version version_of_note(const struct runtime_note *note, struct code *code,
                                             uint64_t address, uint64_t seed) {
    uint64_t key[2] = {code->compilation ?: note->key[0], code->compilation ? 0 : note->key[1]};
    bool is_inside = address && note->offset < code->size;

    return (struct version){XXH3_64bits_withSeed(key, sizeof(key), seed),
                            code,
                            is_inside ? address - note->offset : address,
                            is_inside ? code->size : 0,
                            true,
                            *note};
}
