/*
 * The methods that compiled code has referred to, since each is inlined many times over.
 *
 * An address may come to hold another method, and telling by its names costs as much as reading it.
 * But the JVM frees an nmethod, or takes its method away, before any method that it refers to. So
 * each entry has a witness: an nmethod that refers to it. While that is there, the entry holds.
 */
#pragma once

#include "daemon/runtime/hotspot/method.h"

struct hotspot_witness {
    uint64_t blob;
    uint64_t method;
    uint32_t compile_id;
};

struct hotspot_witness hotspot_witness_of(const struct hotspot_vm *vm, uint64_t blob,
                                          const struct hotspot_header *header);

/* The methods of one nmethod, while it is read. */
struct hotspot_referred {
    struct hotspot_vm *vm;
    struct memory *memory;
    struct hotspot_witness referrer;
    struct hotspot_witness confirmed; /* the last that was found to live */
    GHashTable *methods;              /* struct hotspot_described, by address */
};

struct hotspot_referred hotspot_referred_by(struct hotspot_vm *vm, struct memory *memory,
                                            struct hotspot_witness referrer);

/* Borrowed until the end. NULL if there is no method at `address`. */
const struct hotspot_described *hotspot_referred_find(struct hotspot_referred *referred,
                                                      uint64_t address);

/* Returns whether the nmethod is still there, and so whether what was found is right. */
bool hotspot_referred_end(struct hotspot_referred *referred);

/* As struct runtime_reader's `shrink`. */
size_t hotspot_known_shrink(void *own, size_t limit);
