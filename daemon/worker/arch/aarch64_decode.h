/* Reads arm64 code, word by word. */
#pragma once

#include <string.h>

#include "daemon/worker/arch/code.h"
#include "lib/base/arch/aarch64.h"

/* The instruction that starts the code. Where there is no whole one it is 0, which is a trap. */
static inline uint32_t decode_word(struct machine_code code) {
    uint32_t word = 0;

    if (code.size >= A64_SIZE)
        memcpy(&word, code.bytes, sizeof(word));
    return word;
}

/* Where a direct call, jump or branch goes; UINT64_MAX for any other instruction. */
static inline uint64_t decode_target(struct machine_code code) {
    uint32_t word = decode_word(code);

    return a64_is_direct_call(word) || a64_is_direct_jump(word) || a64_is_branch(word)
               ? (uint64_t)(code.start + a64_distance(word))
               : UINT64_MAX;
}

/* If the code starts with the adrp and ldr of a PLT stub, their GOT slot. Otherwise UINT64_MAX. */
static inline uint64_t decode_slot(struct machine_code code, uint64_t origin) {
    uint32_t page = decode_word(code), load = decode_word(code_from(code, A64_SIZE));

    return a64_is_address(page) && a64_is_word_load(load) && a64_base(load) == a64_first(page)
               ? a64_address(page, origin + code.start) + a64_word_offset(load) - origin
               : UINT64_MAX;
}
