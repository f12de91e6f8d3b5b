#include "client/query/category.h"

#include <glib.h>

/* What a frame says. */
struct clue {
    bool known : 1;
    bool says : 1;      /* otherwise it is in some executable */
    bool by_symbol : 1; /* otherwise by its binary alone */
    uint8_t category : 3;
    bool managed : 1;
    bool silent : 1; /* it is no code */
};

/* What the frames of a stack have said so far. */
struct verdict {
    uint8_t category : 3;
    bool held : 1; /* the binary of a deeper frame does not change it */
    bool managed : 1;
};

struct categories {
    struct entries *entries;
    GArray *by_entry; /* of struct clue; it outlasts a segment */
    GArray *by_owner; /* the same, by the segment's ids */
    GArray *by_frame;
    GArray *stacks;  /* of struct verdict */
    GArray *threads; /* of int: what each one's name says, or -1 */
};

struct categories *categories_new(struct entries *entries) {
    struct categories *categories = g_new(struct categories, 1);

    *categories = (struct categories){
        .entries = entries,
        .by_entry = g_array_new(false, true, sizeof(struct clue)),
        .by_owner = g_array_new(false, true, sizeof(struct clue)),
        .by_frame = g_array_new(false, true, sizeof(struct clue)),
        .stacks = g_array_new(false, true, sizeof(struct verdict)),
        .threads = g_array_new(false, false, sizeof(int)),
    };
    return categories;
}

void categories_free(struct categories *categories) {
    if (!categories)
        return;
    g_array_unref(categories->by_entry);
    g_array_unref(categories->by_owner);
    g_array_unref(categories->by_frame);
    g_array_unref(categories->stacks);
    g_array_unref(categories->threads);
    g_free(categories);
}

static struct clue find_clue(struct categories *categories, const struct profile_owner *owner) {
    struct entry entry = {.kind = ENTRY_FUNCTION, .name = owner->name, .module = owner->module};
    uint32_t id = entries_add(categories->entries, &entry);

    g_array_set_size(categories->by_entry, entries_count(categories->entries));
    struct clue *clue = &g_array_index(categories->by_entry, struct clue, id);
    if (!clue->known) {
        int by_symbol = engine_match(ENGINE_SYMBOL, entries_name(categories->entries, id));
        int category = by_symbol >= 0 ? by_symbol : engine_match(ENGINE_MODULE, owner->module);

        *clue = (struct clue){true, category >= 0, by_symbol >= 0, MAX(category, 0)};
    }
    return *clue;
}

static struct clue clue_of(struct categories *categories, const struct profile_batch *batch,
                           const struct profile_frame *frame) {
    if (frame_is_scope(frame) || frame_is_class(frame))
        return (struct clue){true, .silent = true};
    if (frame_is_managed(frame))
        return (struct clue){true, .managed = true};
    if (frame->tier == PROFILE_TIER_KERNEL)
        return (struct clue){true, true, true, CATEGORY_KERNEL};

    struct clue *clue = &g_array_index(categories->by_owner, struct clue, frame->owner);
    if (!clue->known)
        *clue = find_clue(categories, &batch->owners[frame->owner]);
    if (!clue->says && frame->tier == PROFILE_TIER_STUB)
        return (struct clue){true, true, false, CATEGORY_RUNTIME};
    return *clue;
}

static bool keeps_its_callees(unsigned category) {
    return category == CATEGORY_COMPILER || category == CATEGORY_COLLECTOR;
}

static struct verdict descend(struct verdict above, struct clue clue) {
    if (clue.silent)
        return above;
    if (clue.managed)
        return (struct verdict){CATEGORY_APPLICATION, .managed = true};
    /* An executable that generated code calls is that code's engine, whatever its name. */
    if (!clue.says && above.managed)
        clue.category = CATEGORY_RUNTIME;

    if (!keeps_its_callees(clue.category) &&
        (keeps_its_callees(above.category) || (above.held && !clue.by_symbol)))
        return above;
    return (struct verdict){clue.category, clue.by_symbol && clue.category == CATEGORY_LIBRARY,
                            above.managed};
}

void categories_follow(struct categories *categories, const struct profile_batch *batch) {
    if (batch->new_names) {
        g_array_set_size(categories->by_owner, 0);
        g_array_set_size(categories->by_frame, 0);
        g_array_set_size(categories->threads, 0);
    }
    g_array_set_size(categories->by_owner, batch->n_owners);
    for (uint32_t id = categories->threads->len; id < batch->n_threads; id++) {
        int category = id ? engine_match(ENGINE_THREAD, batch->threads[id].name) : -1;

        g_array_append_val(categories->threads, category);
    }

    uint32_t first = batch->new_stacks ? 1 : MAX(categories->stacks->len, 1);
    struct verdict *stacks =
        (void *)g_array_set_size(categories->stacks, MAX(batch->n_stacks, 1))->data;
    struct clue *clues = (void *)g_array_set_size(categories->by_frame, batch->n_frames)->data;
    for (uint32_t id = first; id < batch->n_stacks; id++) {
        struct profile_stack stack = batch->stacks[id];

        if (!clues[stack.frame].known)
            clues[stack.frame] = clue_of(categories, batch, &batch->frames[stack.frame]);
        stacks[id] = descend(stacks[stack.parent], clues[stack.frame]);
    }
}

enum category categories_of(const struct categories *categories,
                            const struct profile_sample *sample) {
    struct verdict verdict = g_array_index(categories->stacks, struct verdict, sample->stack);
    int by_thread = g_array_index(categories->threads, int, sample->thread);

    return by_thread < 0 || verdict.managed ? verdict.category : by_thread;
}

bool categories_has_managed(const struct categories *categories, uint32_t stack) {
    return g_array_index(categories->stacks, struct verdict, stack).managed;
}
