/* What bpf/kernel.h is to the collector in the kernel, for its build in remote.c. */
#pragma once

#include <errno.h>
#include <linux/bpf.h>

#include "daemon/reader/memory.h"
#include "daemon/sampler/peek.h"
#include "daemon/sampler/sampler.h"

struct remote {
    struct memory memory;
    const void *arena;
    GHashTable *values; /* by map, what stands in for its one value */
    GHashTable *blocks; /* of the memory, by address */
    struct taken *taken;
};

/* The one that this thread is walking with: helpers take no context. */
static __thread struct remote *walking;

/* A target chooses the addresses, so words may be read from anywhere in a buffer. */
#undef __always_inline
#define __always_inline inline __attribute__((always_inline, no_sanitize("alignment")))
#define UNWIND_FUNCTION static __attribute__((unused, no_sanitize("alignment")))

#define SEC(name) __attribute__((visibility("hidden")))
#define __uint(name, number) int(*(name))[number]
#define __type(name, type) typeof(type)(*(name))

#define control (*sampler_control())

static inline void *helper_value(const void *map, size_t size) {
    void *value = g_hash_table_lookup(walking->values, map);

    if (!value) {
        value = g_malloc0(size);
        g_hash_table_insert(walking->values, (void *)map, value);
    }
    return value;
}

/* What is kept for each CPU is scratch space, so a walk here has its own. */
#define only_value(map) helper_value(map, sizeof(*(map)->value))
#define arena_bytes() walking->arena

/* Gives a copy. `map` is spelt &NAME. */
#define bpf_map_lookup_elem(map, key)                                                              \
    (peek_map(&#map[1], key, only_value(map)) ? only_value(map) : NULL)

static bool remote_read(struct remote *remote, uint64_t address, uint8_t *data, size_t size);

static inline long bpf_probe_read_user(void *data, uint32_t size, const void *address) {
    return remote_read(walking, (uint64_t)address, data, size) ? 0 : -EFAULT;
}

/* Only ever from a map. */
static inline long bpf_probe_read_kernel(void *data, uint32_t size, const void *address) {
    memcpy(data, address, size);
    return 0;
}

static inline long bpf_loop(uint32_t count, long (*body)(uint32_t index, void *context),
                            void *context, uint64_t flags) {
    for (uint32_t i = 0; i < count; i++)
        if (body(i, context))
            return i + 1;
    return count;
}

static inline long bpf_ringbuf_reserve_dynptr(void *ring, uint32_t size, uint64_t flags,
                                              struct bpf_dynptr *record) {
    walking->taken = taken_new(size);
    return 0;
}

static inline long bpf_dynptr_write(struct bpf_dynptr *record, uint32_t offset, void *data,
                                    uint32_t size, uint64_t flags) {
    size_t start = offsetof(struct taken, sample) + offset;

    if (start + size > walking->taken->size)
        return -E2BIG;
    memcpy((char *)walking->taken + start, data, size);
    return 0;
}

static inline void bpf_ringbuf_submit_dynptr(struct bpf_dynptr *record, uint64_t flags) {
}

#define bpf_ringbuf_discard_dynptr bpf_ringbuf_submit_dynptr
