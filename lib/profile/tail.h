/*
 * Reads a window of time that slides along a growing segment. Names and stacks are decoded once and
 * kept, so a read costs what was appended and the samples in the window, whatever came before.
 * Input is not trusted. Reading stops for good at a damaged block.
 */
#pragma once

#include "lib/profile/reader.h"

struct profile_tail;

/*
 * Takes over the descriptors of `file`, and borrows `selection`. Between reads only its times may
 * change, and what `since` has passed does not come back.
 */
struct profile_tail *profile_tail_new(struct profile_file file,
                                      const struct profile_selection *selection);
void profile_tail_free(struct profile_tail *tail);

/* Gives all the selected samples, with the names known by now, and no records. Returns 0 or -errno.
 */
int profile_tail_read(struct profile_tail *tail, const struct profile_visitor *visitor);
