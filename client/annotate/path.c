#include "client/annotate/path.h"

#include "lib/base/order.h"

struct step {
    const struct hit *hit;
    const struct hit *managed; /* the innermost as far as here, or NULL */
    uint32_t stack;            /* these rise along the path */
    uint64_t total_ns;
};

struct path {
    GArray *steps;     /* the outermost first, after one that is no frame */
    GArray *fresh;     /* of the sample at hand, those that are yet to be entered */
    GPtrArray *hidden; /* for each spot on the path, the next outer one of its copy, or NULL */
};

static struct step *innermost(const struct path *path) {
    return &g_array_index(path->steps, struct step, path->steps->len - 1);
}

static void note_callee(struct spot *spot, uint32_t callee) {
    for (size_t i = 0; i < MIN(spot->n_callees, TALLY_CALLEES_MAX); i++)
        if (spot->callees[i] == callee)
            return;
    if (spot->n_callees < TALLY_CALLEES_MAX)
        spot->callees[spot->n_callees] = callee;
    spot->n_callees = MIN(spot->n_callees + 1, TALLY_CALLEES_MAX + 1);
}

static void enter(struct path *path, struct step step) {
    const struct hit *hit = step.hit, *caller = innermost(path)->hit;

    for (size_t i = 0; hit->is_user && hit->function != NO_FUNCTION && i < caller->n_spots; i++)
        note_callee(caller->spots[i], hit->function);
    for (size_t i = 0; i < hit->n_spots; i++) {
        struct spot *spot = hit->spots[i];

        spot->interrupted |= hit->is_interrupted;
        g_ptr_array_add(path->hidden, spot->copy->on_path);
        spot->copy->on_path = spot;
    }
    step.managed = hit->is_managed ? hit : innermost(path)->managed;
    g_array_append_val(path->steps, step);
}

/* Of a recursion only the innermost call counts, so it takes its time back from the next. */
static void leave(struct path *path) {
    struct step step = *innermost(path);

    for (size_t i = step.hit->n_spots; i--;) {
        struct spot *spot = step.hit->spots[i];
        struct spot *outer = g_ptr_array_steal_index_fast(path->hidden, path->hidden->len - 1);

        spot->weight.total_ns += step.total_ns;
        if (outer)
            outer->weight.total_ns -= step.total_ns;
        else
            spot->copy->weight.total_ns += step.total_ns;
        spot->copy->on_path = outer;
    }
    g_array_set_size(path->steps, path->steps->len - 1);
    innermost(path)->total_ns += step.total_ns;
}

/* Leaves the frames that cannot be `stack` or its callers. Returns whether it is on the path. */
static bool retreat(struct path *path, uint32_t stack) {
    while (innermost(path)->stack > stack)
        leave(path);
    return innermost(path)->stack == stack;
}

static void move_to(struct path *path, struct tally *tally, const struct profile_batch *batch,
                    const struct profile_process *process, uint32_t stack) {
    while (!retreat(path, stack)) {
        struct step step = {.stack = stack};

        if ((step.hit = tally_take_frame(tally, batch, process, &stack)))
            g_array_append_val(path->fresh, step);
    }
    for (guint i = path->fresh->len; i--;)
        enter(path, g_array_index(path->fresh, struct step, i));
    g_array_set_size(path->fresh, 0);
}

static void add_self(const struct hit *hit, const struct profile_sample *sample) {
    struct weight weight = {.self_ns = sample->weight, .samples = sample->count};

    for (size_t i = 0; i < hit->n_spots; i++) {
        weight_add(&hit->spots[i]->weight, weight);
        weight_add(&hit->spots[i]->copy->weight, weight);
    }
}

static void add_sample(struct path *path, struct tally *tally, const struct profile_batch *batch,
                       const struct profile_sample *sample) {
    const struct profile_process *process =
        &batch->processes[batch->threads[sample->thread].process];

    move_to(path, tally, batch, process, sample->stack);

    struct step *leaf = innermost(path);
    const struct hit *charged = leaf->hit, *managed = leaf->managed;

    leaf->total_ns += sample->weight;
    add_self(leaf->hit, sample);
    if (managed && managed != leaf->hit) {
        add_self(managed, sample);
        if (*process->runtime && managed->function != NO_FUNCTION)
            charged = managed;
    }
    if (charged->is_user && charged->innermost != NO_FUNCTION)
        g_array_index(tally->ranks, uint64_t, charged->innermost) += sample->weight;
    else
        tally->unranked_ns += sample->weight;
    tally->samples += sample->count;
    tally->cpu_ns += sample->weight;
}

static int by_thread(const void *left, const void *right, void *unused) {
    const struct profile_sample *a = left, *b = right;

    return ascending(a->thread, b->thread);
}

void path_add_samples(struct tally *tally, const struct profile_batch *batch) {
    static const struct hit no_frame;
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(struct step));
    g_autoptr(GArray) fresh = g_array_new(false, false, sizeof(struct step));
    g_autoptr(GPtrArray) hidden = g_ptr_array_new();
    g_autofree struct profile_sample *samples =
        g_memdup2(batch->samples, batch->n_samples * sizeof(*samples));
    struct path path = {steps, fresh, hidden};

    g_array_append_val(steps, (struct step){&no_frame});
    g_qsort_with_data(samples, (int)batch->n_samples, sizeof(*samples), by_thread, NULL);
    for (size_t i = 0; i < batch->n_samples; i++)
        add_sample(&path, tally, batch, &samples[i]);
    retreat(&path, 0);
}
