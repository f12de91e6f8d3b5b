/* SPDX-License-Identifier: MIT */
#include "agents/libjitprof/context.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agents/libjitprof/arch/arch.h"
#include "agents/libjitprof/backoff.h"
#include "agents/libjitprof/registry.h"

#define LOOKS_MAX 4 /* for the context of a thread that has ended */

struct block {
    struct block *next;
    _Atomic pid_t owner;
    struct context context;
};

/* A forked child starts with no pool, so that nobody takes the context that its thread kept. */
struct beacon {
    _Atomic uint64_t word;
    _Alignas(ARCH_PAGE_BYTES) struct pool {
        struct block *_Atomic first;
        struct block *_Atomic cursor;
    } pool;
};

__thread struct context *context_own __attribute__((tls_model("initial-exec")));

static struct beacon *const beacon = (struct beacon *)CONTEXT_BEACON;
static atomic_bool lit;
static struct backoff backoff;

static uint64_t own_word(void) {
    /* Volatile, or GCC may load just half of the offset, which the linker cannot relocate. */
    volatile uintptr_t distance = (uintptr_t)&context_own - (uintptr_t)__builtin_thread_pointer();

    return (uint64_t)CONTEXT_MAGIC << 32 | (uint32_t)distance;
}

static bool is_mapped(uint64_t address, size_t size) {
    return msync((void *)address, size, MS_ASYNC) == 0;
}

/* Another thread may have been first. What is there is taken for its work if the size is right. */
static int map_at(uint64_t address, size_t size, int protection, int flags) {
    flags |= MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE;
    if (mmap((void *)address, size, protection, flags, -1, 0) == MAP_FAILED && errno != EEXIST)
        return -errno;
    return is_mapped(address, size) && !is_mapped(address - ARCH_PAGE_BYTES, 1) &&
                   !is_mapped(address + size, 1)
               ? 0
               : -EEXIST;
}

static int light_beacon(void) {
    uint64_t seen = 0;

    if (registry_room() < CONTEXT_FLAG_SIZE)
        return -ENOMEM;

    int error = map_at(CONTEXT_BEACON, sizeof(*beacon), PROT_READ | PROT_WRITE, 0);
    if (error)
        return error;
    if (madvise(&beacon->pool, ARCH_PAGE_BYTES, MADV_WIPEONFORK) < 0)
        return -errno;
    if (!atomic_compare_exchange_strong(&beacon->word, &seen, own_word()) && seen != own_word())
        return -EBUSY;
    error = map_at(CONTEXT_FLAG, CONTEXT_FLAG_SIZE, PROT_NONE, MAP_GROWSDOWN | MAP_NORESERVE);
    if (!error)
        lit = true;
    return error;
}

/* The static library may be part of a plugin, whose TLS goes to another once it is unloaded. */
__attribute__((destructor)) static void put_out_beacon(void) {
    if (lit)
        beacon->word = 0;
}

/* No hook at a thread's exit can be set without malloc, so a new thread looks for what is left. */
static struct block *reuse_block(pid_t self) {
    struct pool *pool = &beacon->pool;

    for (int i = 0; i < LOOKS_MAX && pool->first; i++) {
        struct block *block = pool->cursor;

        block = block ?: pool->first;
        pool->cursor = block->next;

        pid_t owner = block->owner;
        if (tgkill(getpid(), owner, 0) < 0 && errno == ESRCH &&
            atomic_compare_exchange_strong(&block->owner, &owner, self)) {
            block->context.index = (struct context_index){0};
            return block;
        }
    }
    return NULL;
}

static struct block *add_block(pid_t self) {
    struct block *block =
        mmap(NULL, sizeof(*block), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

    if (block == MAP_FAILED)
        return NULL;
    block->owner = self;
    while (!atomic_compare_exchange_weak(&beacon->pool.first, &block->next, block))
        continue;
    return block;
}

static void create_if_missing(void *result) {
    int *error = result;

    *error = lit ? 0 : light_beacon();
    if (*error || context_own)
        return;

    arch_show_thread_pointer();

    pid_t self = gettid();
    struct block *block = reuse_block(self) ?: add_block(self);
    if (block)
        __atomic_store_n(&context_own, &block->context, __ATOMIC_RELEASE);
    else
        *error = -errno;
}

int context_create(void) {
    int error = backoff_error(&backoff);

    if (error)
        return error;
    registry_undisturbed(create_if_missing, &error);
    if (error)
        backoff_start(&backoff, error);
    return error;
}
