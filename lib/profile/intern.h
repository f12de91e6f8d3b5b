/* Numbers distinct byte strings from 1, in the order that they are first seen. It copies them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* All zero is empty. */
struct intern {
    uint8_t *keys; /* end to end */
    size_t keys_capacity;
    uint32_t *ends; /* by id, where its key ends */
    uint32_t *slots;
    uint32_t n_ids, n_slots;
    uint64_t seed;
};

/* Sets *id, and returns whether the key is new. */
bool intern_add(struct intern *intern, const void *key, size_t size, uint32_t *id);

/* Whether an id that has been given out is this key's. */
bool intern_is(const struct intern *intern, uint32_t id, const void *key, size_t size);

/* Empties a table that has keys, and keeps its memory for the next. */
void intern_forget(struct intern *intern);

size_t intern_memory(const struct intern *intern);
void intern_clear(struct intern *intern);
