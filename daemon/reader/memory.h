/* A target's memory, which is hostile and changes while it is read. Reading may block. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define MEMORY_BLOCK 512

/* As with a cursor, a read that fails gives zeros and sets `failed`, so a reader checks once. */
struct memory {
    int fd;
    bool failed;
    int64_t allowance; /* reads fail once it is spent, so that no pointer loop is endless */
    /*
     * What the latest read brought along, which serves the other fields of its object. There is
     * only one, so a field that is read again after another object, as a check, is read afresh.
     */
    uint64_t block_address;
    size_t block_size;
    uint8_t block[MEMORY_BLOCK];
};

/* With a fresh allowance. */
struct memory memory_over(int fd);

/* Spends allowance on work that reads nothing, or on bytes that are held. */
void memory_spend(struct memory *memory, uint64_t bytes);

/* Has the next read go to the target, even if it lies in the block. */
static inline void memory_forget(struct memory *memory) {
    memory->block_size = 0;
}

bool memory_read(struct memory *memory, uint64_t address, void *data, size_t size);

/* An unsigned integer of 1 to 8 bytes. */
uint64_t memory_uint(struct memory *memory, uint64_t address, size_t size);

static inline uint64_t memory_word(struct memory *memory, uint64_t address) {
    return memory_uint(memory, address, sizeof(uint64_t));
}

/* A new copy (g_free) with a NUL after it, or NULL. */
void *memory_copy(struct memory *memory, uint64_t address, uint64_t size);
