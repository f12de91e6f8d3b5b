/* How stacks are cut down before they are summed. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* Which engine frames stay in a stack that has a managed frame. */
enum native_shown {
    NATIVE_ALL,
    NATIVE_ONE, /* under each managed frame, the first that is not glue */
    NATIVE_NONE,
};

/* All zero changes nothing. The patterns are borrowed, may be NULL, and match names as shown. */
struct shape {
    enum native_shown native;
    /* Nobody chose `native`: it holds only in a recognised runtime, and spares what is matched. */
    bool by_default;
    const GRegex *focus;    /* only samples that pass through a match are kept */
    const GRegex *collapse; /* a match stands for all that it calls */
    bool fold_deep;         /* so does what ENGINE_DEEP lists */
    bool fold_recursion;
    bool lines; /* each line of a function is an entry of its own, as with QUERY_BY_LINE */
};
