#include "daemon/unwind/finish.h"

#include <glib.h>

#include "lib/base/cursor.h"

#define UNWIND_FUNCTION static

struct walk {
    struct unwind_state state;
    struct finish *finish;
    const struct collector_copy *copy;
};

static int walk_read(struct walk *walk, uint64_t address, uint64_t *word) {
    const struct collector_copy *copy = walk->copy;
    struct cursor stack = cursor_over(copy + 1, copy->size);
    uint64_t page = (address - copy->address) / ARCH_PAGE_SIZE;

    cursor_seek(&stack, address - copy->address);
    *word = cursor_u64(&stack);
    /* A stack that ended inside the copy goes no further, but a signal frame leads to another. */
    if (walk->state.walker != PROFILE_WALKER_SIGNAL)
        page = MIN(page, COLLECTOR_COPY_PAGES - 1);
    if (page < COLLECTOR_COPY_PAGES && copy->missing >> page & 1)
        return PROFILE_END_UNREADABLE_STACK;
    return stack.failed ? PROFILE_END_STACK_COPY_SHORT : 0;
}

static int walk_find(struct walk *walk, uint64_t address, struct unwind_rule *rule) {
    return walk->finish->find(walk->finish->context, address, rule);
}

static uint64_t walk_read_code(struct walk *walk, uint64_t address) {
    return 0;
}

/* The collector did, before it made the copy. */
static void walk_load_leaf(struct walk *walk) {
}

/* A runtime's heap was not copied, so its frames get no notes here: the namer marks the gaps. */
static bool runtime_report(struct walk *walk, uint64_t frame, const struct unwind_rule *rule) {
    struct finish *finish = walk->finish;

    if (finish->n_frames >= finish->depth)
        return false;
    finish->frames[finish->n_frames++] = frame;
    return true;
}

#include "bpf/unwind_step.h"

bool finish_walk(struct finish *finish, const struct collector_copy *copy) {
    struct walk walk = {copy->state, finish, copy};
    int progress;

    do
        progress = unwind_step(&walk);
    while (progress == UNWIND_GO_ON);
    finish->end = walk.state.end;
    return progress == UNWIND_ENDED;
}
