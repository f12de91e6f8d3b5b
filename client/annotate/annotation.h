/*
 * Writes the listings of the chosen functions, one at a time. The caller checks the stream for
 * errors. Whatever bytes a target put in a name or a source file come out as printable UTF-8.
 */
#pragma once

#include "client/annotate/choice.h"
#include "client/annotate/listing.h"
#include "client/counters/ranking.h"
#include "client/render/render.h"

/* Borrows everything. */
struct annotation {
    struct report page; /* only `covered`, `out`, `width` and `colour` */
    struct tally *tally;
    struct sources *sources;
    const GPtrArray *choice; /* of struct chosen */
    double threshold;        /* percent; 0 keeps everything */
    bool folds; /* none was asked for, so text leaves out long stretches of cold code */
    bool blocks;
    const struct counts *counts; /* these two are NULL without `blocks` */
    const GPtrArray *ranking;
};

void annotation_text(const struct annotation *annotation);
void annotation_json(const struct annotation *annotation);

/* Whether `part` is over the threshold in its self time, or in that of its calls. */
bool annotation_keeps(const struct annotation *annotation, struct weight part, struct weight whole);

typedef void annotation_visitor(const struct annotation *annotation, const struct listing *listing,
                                size_t number);

/* Lends `visit` each listing of a function. Returns how many copies were too light for one. */
size_t annotation_visit(const struct annotation *annotation, const struct chosen *function,
                        annotation_visitor *visit);

/* The ids of the listing's blocks (g_free), the heaviest first. */
uint32_t *annotation_block_order(const struct listing *listing);
