/* The memory that the collector reads tables and range lists from. */
#pragma once

#include <stddef.h>
#include <stdint.h>

#include "daemon/engine/quota.h"

/* All zeros is no block. */
struct arena_block {
    uint32_t offset;
    uint32_t size;
    struct charge charge;
};

void arena_init(int map_fd);

/* Copies `data` in. Returns no block if there is no room, or none in the user's share. */
struct arena_block arena_put(uid_t uid, const void *data, size_t size);
bool arena_is_past_share(uid_t uid, size_t size);

/* The space is not reused until arena_recycle(), since another CPU may be walking by it. */
void arena_release(struct arena_block *block);

/* All of it, read-only, or NULL. These three are safe on any thread. */
const void *arena_map(void);
void arena_unmap(const void *bytes);

/* Counts the calls of arena_recycle(). What was in use at one value is intact at the next. */
uint32_t arena_epoch(void);

/* Frees what had been released by the time of the previous call. */
void arena_recycle(void);
