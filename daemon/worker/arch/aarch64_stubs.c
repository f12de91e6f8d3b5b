/* The small pieces of arm64 code that linkers and C libraries make. */
#include "bpf/arch/aarch64_walk.h"
#include "daemon/worker/arch/aarch64_decode.h"
#include "daemon/worker/arch/aarch64_frame.h"
#include "daemon/worker/span.h"

#define ENTRY_STUB_MAX 256
#define LANDING_PAD 0xd503245f /* bti c */
#define CLEAR_LINK 0xd280001e  /* mov x30, #0 */
#define V8_PADDING 0xcccccccc

uint32_t code_padding_size(struct machine_code code) {
    struct machine_code rest = code_from(code, -code.start % A64_SIZE);

    for (uint32_t word; rest.size; rest = code_from(rest, A64_SIZE))
        if ((word = decode_word(rest)) && word != A64_NOP && word != V8_PADDING)
            break;
    return code.size - rest.size;
}

/* The ABI's mapping symbols: $x and $d, perhaps with a suffix. */
bool code_is_marker(const char *name) {
    return name[0] == '$' && (name[1] == 'x' || name[1] == 'd') && (!name[2] || name[2] == '.');
}

struct machine_code code_find_sigreturn(struct machine_code code) {
    /* mov x8, #SYS_rt_sigreturn; svc #0 */
    static const uint32_t trampoline[] = {0xd2801168, 0xd4000001};
    const uint8_t *found = memmem(code.bytes, code.size, trampoline, sizeof(trampoline));

    if (!found)
        return (struct machine_code){0};
    return code_head(code_from(code, (uint32_t)(found - code.bytes)), sizeof(trampoline));
}

/*
 * A stub gives up its return address, which a function would have saved. The test matters because
 * linkers have pointed the entry of a library at whatever code came first.
 */
uint32_t code_entry_stub_size(struct machine_code code) {
    struct machine_code rest = code_head(code, ENTRY_STUB_MAX);
    struct frame frame = {FRAME_KNOWN};
    bool is_stub = false;

    for (uint32_t word = A64_NOP; rest.size && a64_falls_through(word);
         rest = code_from(rest, A64_SIZE)) {
        word = decode_word(rest);
        frame_step(&frame, word);
        if (frame.ra)
            break;
        is_stub |= word == CLEAR_LINK || a64_is_call(word);
    }
    return is_stub ? rest.start - code.start : 0;
}

uint64_t code_jump_target(struct machine_code code) {
    for (; code.size; code = code_from(code, A64_SIZE)) {
        uint32_t word = decode_word(code);

        if (!a64_falls_through(word) || a64_is_call(word) || a64_is_branch(word))
            return a64_is_direct_jump(word) ? decode_target(code) : UINT64_MAX;
    }
    return UINT64_MAX;
}

/* An adrp gives the page, and the first add or load that builds on it gives the rest. */
uint64_t code_first_reference(struct machine_code code, uint64_t origin) {
    const uint32_t load_mask = 0x3fc00000, load = 0x39400000; /* of any size, at an offset */

    while (code.size && !a64_is_address(decode_word(code)))
        code = code_from(code, A64_SIZE);

    uint32_t first = decode_word(code);
    uint64_t page = a64_address(first, origin + code.start) - origin;
    for (; code.size; code = code_from(code, A64_SIZE)) {
        uint32_t word = decode_word(code);

        if (a64_base(word) == a64_first(first) && a64_is_add(word))
            return page + a64_addend(word);
        if (a64_base(word) == a64_first(first) && (word & load_mask) == load)
            return page + (a64_field(word, 10, 12) << (word >> 30));
    }
    return UINT64_MAX;
}

/* A stub starts with its load from the GOT, or a landing pad before that, and runs to the next. */
void code_list_plt_stubs(struct machine_code code, uint64_t origin, GArray *stubs) {
    uint32_t end = code.start + code.size, start = code.start;
    size_t first = stubs->len;

    for (; code.size; code = code_from(code, A64_SIZE)) {
        uint64_t slot = decode_slot(code, origin);

        if (slot != UINT64_MAX) {
            struct span stub = {(uint32_t)slot, end - start, start};

            if (stubs->len > first)
                g_array_index(stubs, struct span, stubs->len - 1).size -= stub.size;
            g_array_append_val(stubs, stub);
        }
        if (decode_word(code) != LANDING_PAD)
            start = code.start + A64_SIZE;
    }
}

/* Only the header, through which lazy stubs go, and that of lazy TLS, take any stack. */
void code_add_plt_rows(struct machine_code code, struct table_builder *builder) {
    struct frame frame = {FRAME_KNOWN};

    for (; code.size; code = code_from(code, A64_SIZE)) {
        struct unwind_rule rule = ARCH_RULE_FRAMELESS(0);
        uint32_t word = decode_word(code);

        rule.cfa_offset = frame.depth;
        rule.flags &= ~UNWIND_INFERRED;
        table_builder_add(builder, code.start, &rule);
        frame_step(&frame, word);
        if (!a64_falls_through(word))
            frame = (struct frame){FRAME_KNOWN};
    }
}

/* Nothing is known to be missing from its rows here. */
void code_mend_luajit_rows(struct machine_code code, struct table_builder *builder) {
}
