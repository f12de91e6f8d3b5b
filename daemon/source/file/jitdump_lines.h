/* Turns a jitdump's DEBUG_INFO record, which is untrusted, into the lines of its code. */
#pragma once

#include "daemon/runtime/runtime.h"
#include "daemon/source/file/follower.h"

/* Where the body of a record lies in the file. Size 0 is no record. */
struct jitdump_body {
    uint64_t offset;
    uint64_t size;
};

/* Some writers add to each address the size of the ELF header that perf puts before the code. */
enum jitdump_bias {
    JITDUMP_BIAS_UNKNOWN,
    JITDUMP_BIAS_NONE,
    JITDUMP_BIAS_ELF_HEADER,
};

/*
 * Gives `load`'s code the lines that can be trusted, and a script if its name told none and is in
 * no grammar, so that `runtime` is NULL. `bias` is what the dump's records have shown so far.
 * Returns false if the record is corrupt.
 */
bool jitdump_read_lines(struct follower *follower, struct jitdump_body body,
                        const struct runtime *runtime, const struct code_event *load,
                        enum jitdump_bias *bias);
