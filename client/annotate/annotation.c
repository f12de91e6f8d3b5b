#include "client/annotate/annotation.h"

#include "client/render/cells.h"

#define FOLDED_COPY_PERCENT 5

static bool is_over(double threshold, struct weight part, struct weight whole) {
    return !(threshold > 0) || cell_percent(part.self_ns, whole.self_ns) > threshold ||
           cell_percent(part.total_ns - part.self_ns, whole.total_ns) > threshold;
}

bool annotation_keeps(const struct annotation *annotation, struct weight part,
                      struct weight whole) {
    return is_over(annotation->threshold, part, whole);
}

static struct body body_of(const struct annotation *annotation, const struct copy *copy) {
    if (copy->kind == COPY_GENERATED)
        return body_of_generated(annotation->tally, copy);
    if (copy->kind == COPY_NATIVE)
        return body_of_binary(annotation->tally, copy);
    return (struct body){copy->kind == COPY_KERNEL ? ABSENCE_KERNEL : ABSENCE_INTERPRETED};
}

size_t annotation_visit(const struct annotation *annotation, const struct chosen *function,
                        annotation_visitor *visit) {
    double threshold = annotation->folds ? FOLDED_COPY_PERCENT : annotation->threshold;
    struct weight whole = function->weight;
    size_t n_shown = 0, n_hidden = 0;

    for (guint i = 0; i < function->copies->len && !whole.self_ns; i++)
        whole.total_ns += ((const struct copy *)function->copies->pdata[i])->weight.total_ns;
    for (guint i = 0; i < function->copies->len; i++) {
        const struct copy *copy = function->copies->pdata[i];

        if (i && !is_over(threshold, copy->weight, whole)) {
            n_hidden++;
            continue;
        }

        g_autoptr(Listing) listing = listing_new(annotation->tally, annotation->sources,
                                                 copy->spots, body_of(annotation, copy));
        visit(annotation, listing, n_shown++);
    }
    return n_hidden;
}

static int by_block_weight(const void *left, const void *right, void *weights) {
    const struct weight *all = weights;

    return weight_compare(all[*(const uint32_t *)left], all[*(const uint32_t *)right]);
}

uint32_t *annotation_block_order(const struct listing *listing) {
    uint32_t *order = g_new(uint32_t, listing->blocks.count);

    for (uint32_t id = 0; id < listing->blocks.count; id++)
        order[id] = id;
    g_qsort_with_data(order, (int)listing->blocks.count, sizeof(*order), by_block_weight,
                      listing->block_weights);
    return order;
}
