/*
 * HotSpot's code blobs and methods, as far as both halves of the reader need them. It is compiled
 * for BPF and for the host. Nothing read is trusted. The includer defines:
 *
 *   hotspot_source                              whose memory it is
 *   hotspot_read(source, address, data, size)   false, and zeros, if that cannot be read
 */
#pragma once

#include "bpf/runtime/hotspot_layout.h"

#define HOTSPOT_INLINE static inline __attribute__((always_inline))

#define HOTSPOT_SEGMENT_FREE 0xff
#define HOTSPOT_HOPS_MAX 64 /* one crosses up to 254 segments */

/* A Symbol's first word, without its reference count: a random hash, its length and two bytes. */
#define HOTSPOT_SYMBOL_CONSTANT_BITS (~UINT64_C(0xffff))

/* A copy of an object's first bytes, with room to load a whole word at any offset in it. */
struct hotspot_header {
    uint8_t bytes[HOTSPOT_HEADER_MAX + sizeof(uint64_t)];
};

HOTSPOT_INLINE _Bool hotspot_within(struct hotspot_span span, uint64_t address) {
    return address - span.start < span.size;
}

HOTSPOT_INLINE int64_t hotspot_get(const struct hotspot_header *header,
                                   struct hotspot_field field) {
    uint32_t unused_bits = (64U - 8U * field.size) % 64;
    uint64_t word;

    __builtin_memcpy(&word, header->bytes + field.offset % HOTSPOT_HEADER_MAX, sizeof(word));
    return (int64_t)(word << unused_bits) >> unused_bits;
}

/* Newer versions keep an offset from `base` where older ones have a pointer. */
HOTSPOT_INLINE uint64_t hotspot_get_address(const struct hotspot_header *header,
                                            struct hotspot_field field, uint64_t base) {
    return hotspot_get(header, field) + (field.size == sizeof(uint64_t) ? 0 : base);
}

HOTSPOT_INLINE uint64_t hotspot_word(hotspot_source source, uint64_t address) {
    uint64_t word;

    hotspot_read(source, address, &word, sizeof(word));
    return word;
}

/* A heap has a byte for each segment, which says how far to go back towards its block's first. */
HOTSPOT_INLINE uint64_t hotspot_blob_in(hotspot_source source, const struct hotspot_layout *layout,
                                        const struct hotspot_heap *heap, uint64_t address) {
    uint64_t segment = (address - heap->start) >> layout->segment_bits;

    for (int i = 0; i < HOTSPOT_HOPS_MAX; i++) {
        uint8_t hop;

        if (!hotspot_read(source, heap->segment_map + segment, &hop, sizeof(hop)) ||
            hop == HOTSPOT_SEGMENT_FREE)
            break;
        if (!hop)
            return heap->start + (segment << layout->segment_bits) + layout->block_size;
        segment -= hop;
    }
    return 0;
}

HOTSPOT_INLINE const struct hotspot_heap *hotspot_heap_of(const struct hotspot_layout *layout,
                                                          uint64_t address) {
    for (int i = 0; i < HOTSPOT_HEAPS_MAX; i++)
        if (address - layout->heaps[i].start < layout->heaps[i].size)
            return &layout->heaps[i];
    return 0;
}

struct hotspot_method {
    uint64_t const_method;
    uint64_t pool;
    uint64_t class_name, name, signature; /* Symbols */
    uint32_t size;                        /* of the ConstMethod, in words */
    uint32_t code_size;
};

HOTSPOT_INLINE uint64_t hotspot_pool_entry(hotspot_source source,
                                           const struct hotspot_layout *layout, uint64_t pool,
                                           uint16_t index) {
    return hotspot_word(source, pool + layout->pool_size + index * sizeof(uint64_t));
}

/* Leaves the ConstMethod in `header`. False if there is plainly no Method at `address`. */
HOTSPOT_INLINE _Bool hotspot_find_method(hotspot_source source, const struct hotspot_layout *layout,
                                         uint64_t address, struct hotspot_header *header,
                                         struct hotspot_method *method) {
    method->const_method = hotspot_word(source, address + layout->method_const);
    if (!method->const_method ||
        !hotspot_read(source, method->const_method, header,
                      layout->const_method_size % HOTSPOT_CONST_METHOD_MAX))
        return 0;

    method->pool = hotspot_get(header, layout->pool);
    method->size = hotspot_get(header, layout->const_size);
    method->code_size = (uint16_t)hotspot_get(header, layout->code_size);
    method->name =
        hotspot_pool_entry(source, layout, method->pool, hotspot_get(header, layout->name_index));
    method->signature = hotspot_pool_entry(source, layout, method->pool,
                                           hotspot_get(header, layout->signature_index));
    method->class_name = hotspot_word(
        source, hotspot_word(source, method->pool + layout->pool_holder) + layout->class_name);
    return method->name && method->signature && method->class_name;
}

HOTSPOT_INLINE uint64_t hotspot_state(hotspot_source source, const struct hotspot_layout *layout,
                                      uint64_t method) {
    return hotspot_word(source, method + layout->method_state) >> layout->method_state_shift &
           HOTSPOT_STATES;
}

HOTSPOT_INLINE uint64_t hotspot_mix(uint64_t hash, uint64_t word) {
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;

    hash = (hash ^ word) * golden_ratio;
    return hash ^ hash >> 32;
}

/*
 * HotSpot numbers neither classes nor methods, and after unloading or redefinition it puts others
 * at the same addresses. So a method is known by its names. Symbols are interned, but freed too:
 * the first word tells one from the next at its address. A redefined method has the same names,
 * but perhaps other lines, and those follow the bytecode.
 */
HOTSPOT_INLINE uint64_t hotspot_identity(hotspot_source source, const struct hotspot_layout *layout,
                                         const struct hotspot_method *method) {
    uint64_t hash = hotspot_mix(method->const_method, (uint64_t)method->size << 32);
    uint64_t lines = layout->const_method_size + method->code_size;
    uint64_t last = (method->size - UINT64_C(1)) * sizeof(uint64_t);

    /* The last word may begin in the bytecode, which the interpreter rewrites. */
    if (lines <= last)
        hash = hotspot_mix(hash, hotspot_word(source, method->const_method + lines));
    else if (lines - last < sizeof(uint64_t))
        hash = hotspot_mix(hash,
                           hotspot_word(source, method->const_method + last) >> 8 * (lines - last));
    hash = hotspot_mix(hotspot_mix(hash, method->pool), method->code_size);
    hash = hotspot_mix(hotspot_mix(hash, method->class_name), method->name);
    hash = hotspot_mix(hash, method->signature);
    hash = hotspot_mix(hash, hotspot_word(source, method->name) & HOTSPOT_SYMBOL_CONSTANT_BITS);
    return hotspot_mix(hash,
                       hotspot_word(source, method->class_name) & HOTSPOT_SYMBOL_CONSTANT_BITS);
}
