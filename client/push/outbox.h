/*
 * What becomes of the first part of the outbox, by the server's answer.
 *
 * An outage drops nothing, however long it lasts. A part that is refused without a reason steps
 * aside, and is dropped only if it goes on being refused while the server takes others.
 */
#pragma once

#include "client/push/remote.h"
#include "client/push/state.h"

/* Whether it is time to add parts: there are none, or only a few that have stepped aside. */
bool outbox_wants_more(const struct state *state);

/* Puts first the part to be tried next, and returns it. The outbox must not be empty. */
const struct part *outbox_next(struct state *state);

/* Returns 1 if that part has left the outbox, 0 if it stays, or -errno. Logs a drop. */
int outbox_settle(struct state *state, const struct answer *answer);

/* The pause after that many failures in a row: it doubles up to `most`, less up to a half. */
uint64_t outbox_backoff(unsigned failures, uint64_t most);
