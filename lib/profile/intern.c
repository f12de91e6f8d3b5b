#include "lib/profile/intern.h"

#include <glib.h>
#include <string.h>

#define XXH_INLINE_ALL /* keys are short, so the call would cost as much as the hash */
#include <xxhash.h>

#define SLOTS_MIN 16

static uint32_t most_ids(const struct intern *intern) {
    return intern->n_slots / 4 * 3;
}

bool intern_is(const struct intern *intern, uint32_t id, const void *key, size_t size) {
    uint32_t start = intern->ends[id - 1];

    return intern->ends[id] - start == size && memcmp(intern->keys + start, key, size) == 0;
}

/*
 * The slot that holds the key's id, or the empty one where it belongs. Above an id a slot has more
 * bits of the hash, which are *tag, so that few other keys are fetched.
 */
static uint32_t *find(const struct intern *intern, const void *key, size_t size, uint32_t *tag) {
    uint32_t mask = intern->n_slots - 1;
    uint32_t hash = (uint32_t)XXH3_64bits_withSeed(key, size, intern->seed);

    *tag = hash & ~mask;
    for (uint32_t i = hash;; i++) {
        uint32_t *slot = &intern->slots[i & mask];

        if (!*slot || ((*slot & ~mask) == *tag && intern_is(intern, *slot & mask, key, size)))
            return slot;
    }
}

static void grow(struct intern *intern) {
    intern->n_slots = MAX(SLOTS_MIN, intern->n_slots * 2);
    intern->seed = intern->seed ?: g_random_int(); /* targets choose the keys */
    g_free(intern->slots);
    intern->slots = g_new0(uint32_t, intern->n_slots);
    intern->ends = g_renew(uint32_t, intern->ends, most_ids(intern) + 1);
    intern->ends[0] = 0;
    for (uint32_t id = 1, tag; id <= intern->n_ids; id++) {
        uint32_t start = intern->ends[id - 1];
        uint32_t *slot = find(intern, intern->keys + start, intern->ends[id] - start, &tag);

        *slot = tag | id;
    }
}

bool intern_add(struct intern *intern, const void *key, size_t size, uint32_t *id) {
    if (intern->n_ids == most_ids(intern))
        grow(intern);

    uint32_t tag, *slot = find(intern, key, size, &tag);
    bool is_new = !*slot;
    if (is_new) {
        size_t start = intern->ends[intern->n_ids];

        if (start + size >= intern->keys_capacity) {
            intern->keys_capacity = (start + size + 1) * 5 / 4;
            intern->keys = g_realloc(intern->keys, intern->keys_capacity);
        }
        memcpy(intern->keys + start, key, size);
        intern->ends[++intern->n_ids] = (uint32_t)(start + size);
        *slot = tag | intern->n_ids;
    }
    *id = *slot ^ tag;
    return is_new;
}

size_t intern_memory(const struct intern *intern) {
    return intern->keys_capacity + (intern->n_slots + most_ids(intern)) * sizeof(uint32_t);
}

void intern_forget(struct intern *intern) {
    memset(intern->slots, 0, intern->n_slots * sizeof(*intern->slots));
    intern->n_ids = 0;
}

void intern_clear(struct intern *intern) {
    g_free(intern->keys);
    g_free(intern->ends);
    g_free(intern->slots);
    *intern = (struct intern){0};
}
