#include "daemon/unwind/remote.h"

#include "daemon/unwind/arena.h"
#include "daemon/unwind/helpers.h"
#include "lib/base/fd.h"

#include "bpf/sample.h"

#define BLOCKS_MAX 8192

/*
 * Each of CPython's threads is found by a search through all of them, which must not cost a system
 * call a step. Returns NULL if the block cannot be read.
 */
static const uint8_t *block_at(struct remote *remote, uint64_t address) {
    const uint8_t *known = g_hash_table_lookup(remote->blocks, (void *)address);

    if (known)
        return known;
    if (g_hash_table_size(remote->blocks) == BLOCKS_MAX)
        remote_forget(remote);

    uint8_t *block = memory_copy(&remote->memory, address, MEMORY_BLOCK);
    if (block)
        g_hash_table_insert(remote->blocks, (void *)address, block);
    return block;
}

/* As the helper does, it leaves zeros if it fails. */
static bool remote_read(struct remote *remote, uint64_t address, uint8_t *data, size_t size) {
    remote->memory.failed = false;
    memory_spend(&remote->memory, size);
    if (size > MEMORY_BLOCK || remote->memory.failed)
        return memory_read(&remote->memory, address, data, size);

    for (size_t done = 0, part; done < size; done += part) {
        size_t offset = (address + done) % MEMORY_BLOCK;
        const uint8_t *block = block_at(remote, address + done - offset);

        if (!block) {
            memset(data, 0, size);
            return false;
        }
        part = MIN(size - done, MEMORY_BLOCK - offset);
        memcpy(data + done, block + offset, part);
    }
    return true;
}

void remote_forget(struct remote *remote) {
    g_hash_table_remove_all(remote->blocks);
}

/* The daemon looks for itself when it finishes the walk. */
static __always_inline bool sample_may_be_code(uint64_t address) {
    return true;
}

static __always_inline uint64_t sample_wake_flag(const struct collector_sample *sample) {
    return 0;
}

struct remote *remote_new(int memory) {
    struct remote made = {memory_over(memory), arena_map()};

    if (!made.arena) {
        fd_close(&memory);
        return NULL;
    }
    made.values = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    made.blocks = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return g_memdup2(&made, sizeof(made));
}

void remote_free(struct remote *remote) {
    if (!remote)
        return;
    fd_close(&remote->memory.fd);
    arena_unmap(remote->arena);
    g_hash_table_unref(remote->values);
    g_hash_table_unref(remote->blocks);
    g_free(remote);
}

struct taken *remote_take(struct remote *remote, const struct collector_peek *peek) {
    uint32_t epoch = arena_epoch();

    walking = remote;
    remote->memory = memory_over(remote->memory.fd);

    struct walk *walk = only_value(&walks);
    walk->sample = peek->sample;
    walk->thread_pointer = peek->thread_pointer;
    memcpy(walk->state.registers, peek->registers, sizeof(peek->registers));
    memcpy(walk->frames, peek->kernel_frames, sizeof(peek->kernel_frames));
    if (peek->has_registers)
        sample_walk(walk);
    sample_submit(walk);

    if (arena_epoch() - epoch > 1)
        g_clear_pointer(&remote->taken, g_free);
    return g_steal_pointer(&remote->taken);
}
