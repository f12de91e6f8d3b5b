/*
 * What a process has said about compiling each of its owners, added up. It is kept here, and stored
 * only for the owners that get samples.
 */
#pragma once

#include "daemon/codemap/codemap.h"

/* All zeros is empty. */
struct history {
    GHashTable *owners;
    struct charge charge;
    uint32_t changes;
};

void history_clear(struct history *history);

/* Takes an event's remarks, and counts a load of optimized code, at the cost of `uid`. */
void history_add(struct history *history, enum code_layer layer, const struct code_event *event,
                 uid_t uid);

/* Calls `visit` for each of the owner's remarks, with its total. Returns the sum of those. */
uint64_t history_visit(const struct history *history, const struct code_owner *owner,
                       void (*visit)(void *context, const struct code_remark *remark),
                       void *context);
