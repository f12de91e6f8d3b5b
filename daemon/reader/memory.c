#include "daemon/reader/memory.h"

#include <glib.h>

#include "bpf/arch/arch.h"
#include "lib/base/fd.h"

/* In bytes. A read costs about as much as copying a page, whatever its size. */
#define ALLOWANCE (256 << 20)
#define BLOCK_ALIGNMENT 128
#define READ_COST 4096

struct memory memory_over(int fd) {
    return (struct memory){fd, .allowance = ALLOWANCE};
}

void memory_spend(struct memory *memory, uint64_t bytes) {
    memory->allowance -= (int64_t)MIN(bytes, ALLOWANCE + 1);
    memory->failed |= memory->allowance < 0;
}

static bool fetch(struct memory *memory, uint64_t address, void *data, size_t size) {
    uint64_t offset = address - memory->block_address;

    if (offset >= memory->block_size || size > memory->block_size - offset) {
        /* From a little before, for the object's header. What lies past the page may be unmapped.
         */
        offset = address % BLOCK_ALIGNMENT;
        size_t room = MIN(MEMORY_BLOCK, ARCH_PAGE_SIZE - (address - offset) % ARCH_PAGE_SIZE);

        memory->block_size = 0;
        if (size > room - offset)
            return fd_read_at(memory->fd, data, size, address) == (ssize_t)size;

        ssize_t got = fd_read_at(memory->fd, memory->block, room, address - offset);
        if (got < (ssize_t)(offset + size))
            return false;
        memory->block_address = address - offset;
        memory->block_size = (size_t)got;
    }
    memcpy(data, memory->block + offset, size);
    return true;
}

bool memory_read(struct memory *memory, uint64_t address, void *data, size_t size) {
    memory_spend(memory, size + READ_COST);
    if (memory->failed || (size && !fetch(memory, address, data, size))) {
        memory->failed = true;
        memset(data, 0, size);
    }
    return !memory->failed;
}

uint64_t memory_uint(struct memory *memory, uint64_t address, size_t size) {
    uint64_t value = 0;

    memory_read(memory, address, &value, MIN(size, sizeof(value)));
    return value;
}

void *memory_copy(struct memory *memory, uint64_t address, uint64_t size) {
    memory->failed |= memory->allowance < 0 || size > (uint64_t)memory->allowance;

    g_autofree char *copy = memory->failed ? NULL : g_malloc(size + 1);
    if (!copy || !memory_read(memory, address, copy, size))
        return NULL;
    copy[size] = '\0';
    return g_steal_pointer(&copy);
}
