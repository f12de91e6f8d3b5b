/* Turns samples into requests for Pyroscope: a profile for each kind, set of labels and slot. */
#pragma once

#include "client/push/labels.h"
#include "client/push/state.h"

struct pack;

/* Borrows `labels`. No profile spans a multiple of `slot_ns`. */
struct pack *pack_new(const struct push_labels *labels, uint64_t slot_ns);
void pack_free(struct pack *pack);

/* What gives it samples. */
struct profile_visitor pack_visitor(struct pack *pack);

/* Adds the requests to the outbox. Call it once. Logs what fails. */
int pack_finish(struct pack *pack, struct state *state);

typedef struct pack Pack;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Pack, pack_free)
