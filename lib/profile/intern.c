#include "lib/profile/intern.h"

#include <glib.h>
#include <string.h>
#include <xxhash.h>

#define SLOTS_MIN 16

/* The slot that holds the key's id, or the empty one where it belongs. */
static uint32_t *find(const struct intern *intern, const void *key, size_t size) {
    for (uint64_t i = XXH3_64bits_withSeed(key, size, intern->seed);; i++) {
        uint32_t *slot = &intern->slots[i & (intern->n_slots - 1)];

        if (!*slot)
            return slot;

        uint32_t start = intern->ends[*slot - 1];
        if (intern->ends[*slot] - start == size && memcmp(intern->keys + start, key, size) == 0)
            return slot;
    }
}

static void grow(struct intern *intern) {
    intern->n_slots = MAX(SLOTS_MIN, intern->n_slots * 2);
    intern->seed = g_random_int(); /* targets choose the keys */
    g_free(intern->slots);
    intern->slots = g_new0(uint32_t, intern->n_slots);
    intern->ends = g_renew(uint32_t, intern->ends, intern->n_slots / 2 + 1);
    intern->ends[0] = 0;
    for (uint32_t id = 1; id <= intern->n_ids; id++) {
        uint32_t start = intern->ends[id - 1];

        *find(intern, intern->keys + start, intern->ends[id] - start) = id;
    }
}

bool intern_add(struct intern *intern, const void *key, size_t size, uint32_t *id) {
    if (intern->n_ids == intern->n_slots / 2)
        grow(intern);

    uint32_t *slot = find(intern, key, size);
    bool is_new = !*slot;
    if (is_new) {
        size_t start = intern->ends[intern->n_ids];

        if (start + size >= intern->keys_capacity) {
            intern->keys_capacity = (start + size + 1) * 5 / 4;
            intern->keys = g_realloc(intern->keys, intern->keys_capacity);
        }
        memcpy(intern->keys + start, key, size);
        *slot = ++intern->n_ids;
        intern->ends[*slot] = (uint32_t)(start + size);
    }
    *id = *slot;
    return is_new;
}

size_t intern_memory(const struct intern *intern) {
    return intern->keys_capacity + (intern->n_slots + intern->n_slots / 2) * sizeof(uint32_t);
}

void intern_clear(struct intern *intern) {
    g_free(intern->keys);
    g_free(intern->ends);
    g_free(intern->slots);
    *intern = (struct intern){0};
}
