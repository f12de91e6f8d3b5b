#include "lib/profile/tail.h"

#include <errno.h>

#include "lib/base/fd.h"
#include "lib/profile/reading.h"

struct profile_tail {
    struct reader reader;
    struct tables kernel;         /* the side file's, which `reader` borrows strings from */
    struct block_walk walk, side; /* at the last header that was taken in */
    GArray *blocks; /* of struct block_walk: the samples not yet passed, and their stacks */
    uint64_t tree_start, tree_end; /* the part of the file whose stacks `reader` holds */
    guint n_indexed;               /* renames */
    bool damaged;
};

struct profile_tail *profile_tail_new(struct profile_file file,
                                      const struct profile_selection *selection) {
    struct profile_tail *tail = g_new0(struct profile_tail, 1);

    tail->reader.selection = selection;
    reading_init(&tail->reader);
    tables_init(&tail->kernel);
    tail->walk.fd = file.fd;
    tail->side.fd = file.kernel_fd;
    tail->blocks = g_array_new(false, false, sizeof(struct block_walk));
    return tail;
}

void profile_tail_free(struct profile_tail *tail) {
    if (!tail)
        return;
    g_array_unref(tail->blocks);
    fd_close(&tail->side.fd);
    fd_close(&tail->walk.fd);
    tables_clear(&tail->kernel);
    reading_clear(&tail->reader);
    g_free(tail);
}

/* Returns false if the file is gone, or was emptied to make room. */
static bool follow_size(struct block_walk *walk) {
    struct stat about;

    if (fstat(walk->fd, &about) < 0 || (uint64_t)about.st_size < walk->next)
        return false;
    walk->size = (uint64_t)about.st_size;
    return true;
}

/* As block_walk_step(), past the header of the file's one segment. */
static int step(struct block_walk *walk) {
    int result = block_walk_step(walk);

    return result == BLOCK_STEP_SEGMENT && !walk->offset ? block_walk_step(walk) : result;
}

static bool add_kernel_names(struct profile_tail *tail) {
    struct tables *tables = &tail->reader.tables;
    g_autofree uint8_t *body = NULL;
    struct columns_in in;

    if (block_load(&tail->side, &body, &in) < 0)
        return false;
    tables_add(&tail->kernel, &in);
    for (guint i = tables->kernel_ids->len; i < tail->kernel.owners->len && !in.failed; i++) {
        uint32_t id =
            tables_add_owner(tables, &g_array_index(tail->kernel.owners, struct profile_owner, i));

        g_array_append_val(tables->kernel_ids, id);
    }
    return !in.failed;
}

static void follow_side_file(struct profile_tail *tail) {
    if (!follow_size(&tail->side))
        return;
    while (tail->side.fd >= 0 && step(&tail->side) == BLOCK_STEP_BLOCK)
        if (tail->side.block.type == BLOCK_NAMES && !add_kernel_names(tail))
            fd_close(&tail->side.fd);
}

/* Returns the step that ended it. A block that is being written is taken in by the next call. */
static int take_in(struct profile_tail *tail) {
    int result;

    while ((result = step(&tail->walk)) == BLOCK_STEP_BLOCK) {
        unsigned type = tail->walk.block.type;

        if (type == BLOCK_STACKS || type == BLOCK_SAMPLES)
            g_array_append_val(tail->blocks, tail->walk);
        else if (type == BLOCK_NAMES || type == BLOCK_RENAMES)
            result = reading_take_block(&tail->reader, &tail->walk);
        if (result != BLOCK_STEP_BLOCK)
            break;
    }
    return result;
}

/* Forgets the samples that the window has passed, and the trees that only they used. */
static void prune(struct profile_tail *tail) {
    struct block_walk *blocks = (void *)tail->blocks->data;
    bool has_samples = false;
    guint n_kept = 0;

    for (guint i = 0; i < tail->blocks->len; i++) {
        const struct block_header *block = &blocks[i].block;

        if (block->type == BLOCK_SAMPLES && block_span(block).last < tail->reader.selection->since)
            continue;
        if (block->type == BLOCK_STACKS && block->flags & BLOCK_RESTARTS && !has_samples)
            n_kept = 0;
        has_samples |= block->type == BLOCK_SAMPLES;
        blocks[n_kept++] = blocks[i];
    }
    g_array_set_size(tail->blocks, n_kept);
}

/* Only while a tree starts again inside the window are stacks decoded more than once. */
static int replay(struct profile_tail *tail) {
    bool first = true;
    int result = BLOCK_STEP_BLOCK;

    for (guint i = 0; i < tail->blocks->len && result == BLOCK_STEP_BLOCK; i++) {
        const struct block_walk *walk = &g_array_index(tail->blocks, struct block_walk, i);

        if (walk->block.type == BLOCK_SAMPLES) {
            if (profile_selection_overlaps(tail->reader.selection, block_span(&walk->block)))
                result = reading_take_block(&tail->reader, walk);
            continue;
        }
        if ((first || walk->block.flags & BLOCK_RESTARTS) && walk->offset != tail->tree_start) {
            stacks_restart(&tail->reader.stacks);
            tail->reader.batch.new_stacks = true;
            tail->tree_start = tail->tree_end = walk->offset;
        }
        first = false;
        if (walk->offset >= tail->tree_end) {
            result = reading_take_block(&tail->reader, walk);
            tail->tree_end = walk->next;
        }
    }
    return result;
}

int profile_tail_read(struct profile_tail *tail, const struct profile_visitor *visitor) {
    struct reader *reader = &tail->reader;
    int result = 0;

    if (!follow_size(&tail->walk))
        return 0;
    reader->visitor = visitor;
    if (!tail->damaged) {
        /* Second, so that it has the name of every frame within that size. */
        follow_side_file(tail);
        result = take_in(tail);
        tail->damaged = result != BLOCK_STEP_END && result != BLOCK_STEP_TORN;
    }
    if (tail->n_indexed != reader->renames.rows->len)
        renames_index(&reader->renames);
    tail->n_indexed = reader->renames.rows->len;

    prune(tail);
    stacks_restart_out(&reader->stacks);
    reader->batch.new_names = reader->batch.new_stacks = true;

    int replayed = replay(tail);
    if (replayed != BLOCK_STEP_BLOCK) {
        g_array_set_size(tail->blocks, 0);
        tail->damaged = true;
        result = replayed;
    }
    return result < 0 ? result : tail->damaged ? -EBADMSG : 0;
}
