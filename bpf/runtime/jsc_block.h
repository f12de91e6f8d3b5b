/*
 * Follows a CodeBlock to its function and its machine code. It is compiled for BPF and for the
 * host, so that both come to the same digest. The memory is hostile. The includer defines:
 *
 *   JSC_FUNCTION                       the linkage of the larger functions
 *   jsc_memory                         what a process is read through
 *   jsc_peek(memory, address, size)    an integer of up to 8 bytes, or 0 if it cannot be read
 */
#pragma once

#include "bpf/runtime/jsc_layout.h"

struct jsc_block {
    uint64_t address;
    /* Set by jsc_identify(). The strings are StringImpls, or 0. */
    uint64_t digest;
    uint64_t executable;
    uint64_t provider;
    uint64_t name;
    uint64_t url;
    uint32_t is_function;
    /* Set by jsc_locate(). Interpreted code has no range. */
    uint32_t tier;
    uint64_t code;
    struct jsc_range range;
};

JSC_INLINE uint64_t jsc_mix(uint64_t digest, uint64_t word) {
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;

    digest = (digest ^ word) * golden_ratio;
    return digest ^ digest >> 32;
}

JSC_INLINE uint64_t jsc_field(jsc_memory *memory, uint64_t object, uint64_t offset) {
    return jsc_is_pointer(object) ? jsc_peek(memory, object + offset, JSC_WORD) : 0;
}

JSC_INLINE uint32_t jsc_field32(jsc_memory *memory, uint64_t object, uint64_t offset) {
    return jsc_is_pointer(object) ? jsc_peek(memory, object + offset, sizeof(uint32_t)) : 0;
}

/* Names and evaluated texts are keys of tables, so their hashes have been computed. */
JSC_INLINE uint64_t jsc_string_hash(jsc_memory *memory, uint64_t string) {
    return jsc_field32(memory, string, JSC_STRING_FLAGS) >> JSC_STRING_HASH_SHIFT;
}

/* A URL's may be computed at any time, so its last characters stand in. */
JSC_INLINE uint64_t jsc_string_tail(jsc_memory *memory, uint64_t string) {
    uint64_t length = jsc_field32(memory, string, JSC_STRING_LENGTH);
    uint64_t data = jsc_field(memory, string, JSC_STRING_DATA);

    if (length < JSC_WORD)
        return length ? jsc_peek(memory, data, 1) + length : 0;
    return jsc_peek(memory, data + length - JSC_WORD, JSC_WORD) + length;
}

/*
 * Whether block->address is a CodeBlock. What a dead one points to may be freed and used again
 * before it is, so the digest covers everything that a name is made from.
 */
JSC_FUNCTION int jsc_identify(jsc_memory *memory, const struct jsc_layout *layout,
                              struct jsc_block *block) {
    if (!memory || !layout || !block ||
        !jsc_has_type(jsc_field(memory, block->address, 0), layout->block_type))
        return 0;

    uint64_t digest =
        jsc_mix(jsc_mix(0, block->address), jsc_field(memory, block->address, layout->block_born));
    block->executable = jsc_field(memory, block->address, layout->block_executable);

    uint64_t header = jsc_field(memory, block->executable, 0);
    uint64_t source = block->executable + layout->executable_source;
    if (!(uint32_t)header)
        return 0;
    block->provider = jsc_field(memory, source, 0);
    digest = jsc_mix(jsc_mix(digest, block->provider), jsc_field(memory, source, JSC_SOURCE_SPAN));
    digest = jsc_mix(digest, jsc_field(memory, source, JSC_SOURCE_PLACE));

    block->name = 0;
    block->is_function = jsc_has_type(header, layout->function_type);
    if (block->is_function) {
        uint64_t unlinked = jsc_field(memory, block->executable, layout->executable_unlinked);

        block->name = jsc_field(memory, unlinked, layout->unlinked_name);
        digest = jsc_mix(jsc_mix(digest, block->name), jsc_string_hash(memory, block->name));
    }

    block->url = jsc_field(memory, block->provider, layout->provider_url);
    uint64_t script = jsc_string_tail(memory, block->url);
    if (!script)
        script = jsc_string_hash(memory, jsc_field(memory, block->provider, layout->provider_text));
    block->digest = jsc_mix(jsc_mix(digest, block->url), script);
    return 1;
}

/* Sets the tier of the JITCode block->code, and the range of its machine code. */
JSC_FUNCTION int jsc_locate(jsc_memory *memory, struct jsc_block *block) {
    if (!memory || !block)
        return 0;

    uint64_t entry = jsc_field(memory, block->code, JSC_CODE_ENTRY);
    block->tier = (uint8_t)jsc_field32(memory, block->code, JSC_CODE_TIER);
    block->range = (struct jsc_range){0};
    if (block->tier <= JSC_LLINT || block->tier > JSC_FTL)
        return block->tier == JSC_LLINT;

    /* The handle of the memory follows the entry; in the FTL's code, the start, further on. */
    uint64_t at = JSC_CODE_ENTRY;
    if (block->tier == JSC_FTL)
        for (at += JSC_WORD; at < JSC_CODE_SIZE_MAX; at += JSC_WORD)
            if (entry - jsc_peek(memory, block->code + at, JSC_WORD) < JSC_ENTRY_OFFSET_MAX)
                break;

    uint64_t handle = jsc_field(memory, block->code, at + JSC_WORD);
    block->range.start = jsc_field(memory, handle, JSC_HANDLE_START);
    block->range.size = jsc_field32(memory, handle, JSC_HANDLE_SIZE);
    return jsc_in(block->range, entry);
}
