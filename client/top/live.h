/*
 * The newest samples of the daemon. It follows the segments as the daemon writes them in its own
 * time, and asks for no write but one at the start. What fails is logged.
 */
#pragma once

#include "lib/profile/reader.h"

struct live;

/* Borrows the lists of `filter`, and ignores its times. Fails if the daemon does not answer. */
int live_open(const struct profile_selection *filter, struct live **live);
void live_free(struct live *live);

/*
 * Moves a window of `span` up to the time until which everything is stored. Returns whether it
 * moved, or -errno. After a failure, the next call connects again.
 */
int live_advance(struct live *live, uint64_t span);

/* The wall time at which the window ends. */
uint64_t live_until(const struct live *live);

void live_read(struct live *live, const struct profile_visitor *visitor);

typedef struct live Live;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Live, live_free)
