/* The function and script that a CodeBlock was made for. The heap is hostile. */
#pragma once

#include "daemon/codemap/event.h"
#include "daemon/runtime/jsc/bun.h"

/*
 * Fills in `owner` for a block that has been identified. Returns false if the block has become
 * another meanwhile; the strings are the caller's either way. `bun` is NULL outside Bun.
 */
bool jsc_read_owner(struct memory *memory, const struct jsc_layout *layout, struct jsc_bun *bun,
                    const struct jsc_block *block, struct code_owner *owner, bool *is_top_level);
