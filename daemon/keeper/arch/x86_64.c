#include "daemon/keeper/arch/targets.h"
#include "lib/base/cursor.h"

#define X86_CALL 0xe8
#define X86_JUMP 0xe9
#define X86_ESCAPE 0x0f
#define X86_INDIRECT 0xff
#define X86_WIDE 0x48

size_t arch_next_referrer(const uint8_t *code, size_t size, uint64_t start, size_t offset) {
    static const bool may_refer[UINT8_MAX + 1] = {
        [X86_CALL] = true,     [X86_JUMP] = true, [X86_ESCAPE] = true,
        [X86_INDIRECT] = true, [X86_WIDE] = true, [X86_WIDE + 1] = true};

    while (offset < size && !may_refer[code[offset]])
        offset++;
    return offset;
}

uint64_t arch_possible_target(const uint8_t *code, size_t size, uint64_t start, size_t offset) {
    struct cursor at = cursor_over(code + offset, size - offset);
    uint8_t first = cursor_u8(&at);
    uint8_t second = first == X86_CALL || first == X86_JUMP ? 0 : cursor_u8(&at);
    bool is_conditional = first == X86_ESCAPE && (second & 0xf0) == 0x80;
    bool is_through_slot = first == X86_INDIRECT && (second == 0x15 || second == 0x25);

    if ((first & 0xfe) == X86_WIDE && (second & 0xf8) == 0xb8) /* movabs */
        return cursor_u64(&at);
    if (first != X86_CALL && first != X86_JUMP && !is_conditional && !is_through_slot)
        return 0;

    int32_t displacement = (int32_t)cursor_u32(&at);
    uint64_t place = size - cursor_left(&at) + displacement;
    if (at.failed || !is_through_slot)
        return at.failed ? 0 : start + place;
    if (place >= size)
        return 0;

    struct cursor slot = cursor_over(code + place, size - place);
    return cursor_u64(&slot);
}
