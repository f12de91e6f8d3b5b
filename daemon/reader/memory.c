#include "daemon/reader/memory.h"

#include <glib.h>

#include "lib/base/fd.h"

/* In bytes. A read costs about as much as copying a page, whatever its size. */
#define ALLOWANCE (256 << 20)
#define READ_COST 4096

struct memory memory_over(int fd) {
    return (struct memory){fd, .allowance = ALLOWANCE};
}

void memory_spend(struct memory *memory, uint64_t bytes) {
    memory->allowance -= (int64_t)MIN(bytes, ALLOWANCE + 1);
    memory->failed |= memory->allowance < 0;
}

bool memory_read(struct memory *memory, uint64_t address, void *data, size_t size) {
    memory_spend(memory, size + READ_COST);
    if (memory->failed || fd_read_at(memory->fd, data, size, address) != (ssize_t)size) {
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
