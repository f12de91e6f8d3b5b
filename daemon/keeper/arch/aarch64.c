#include "lib/base/arch/aarch64.h"
#include "daemon/keeper/arch/targets.h"
#include "lib/base/cursor.h"

#define ADDRESS_MOVES_MAX 4

size_t arch_next_referrer(const uint8_t *code, size_t size, uint64_t start, size_t offset) {
    return offset + -(start + offset) % A64_SIZE;
}

uint64_t arch_possible_target(const uint8_t *code, size_t size, uint64_t start, size_t offset) {
    struct cursor at = cursor_over(code, size);

    cursor_seek(&at, offset);

    uint32_t word = cursor_u32(&at);
    if (a64_is_direct_call(word) || a64_is_direct_jump(word) || a64_is_branch(word))
        return start + offset + a64_distance(word);
    if (a64_is_literal_load(word)) {
        cursor_seek(&at, offset + a64_distance(word));
        return cursor_u64(&at);
    }

    /* An address is made of 16 bits at a time. */
    uint32_t reg = a64_first(word);
    uint64_t value = 0;
    int n = 0;
    for (; n < ADDRESS_MOVES_MAX && a64_is_wide_move(word) && a64_first(word) == reg; n++) {
        value = a64_moved(word, value);
        word = cursor_u32(&at);
    }
    return n > 1 ? value : 0;
}
