#include "daemon/unwind/remote.h"

#include "daemon/unwind/arena.h"
#include "daemon/unwind/helpers.h"
#include "lib/base/fd.h"

#include "bpf/sample.h"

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
    return g_memdup2(&made, sizeof(made));
}

void remote_free(struct remote *remote) {
    if (!remote)
        return;
    fd_close(&remote->memory.fd);
    arena_unmap(remote->arena);
    g_hash_table_unref(remote->values);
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
