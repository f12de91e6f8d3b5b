/*
 * Writes a view of a finished query. Output is streamed, and the caller checks `out` for errors.
 * Whatever bytes a target put in a name come out as printable UTF-8.
 */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "client/query/query.h"
#include "client/query/tree.h"
#include "client/render/measure.h"

enum view {
    VIEW_FLAT,
    VIEW_TREE,
    VIEW_CALLERS,
    VIEW_COUNTERS,
    VIEW_TIERS,
    VIEW_GC, /* collections, and then a tree */
};

enum format {
    FORMAT_TEXT,
    FORMAT_JSON,
    FORMAT_FOLDED,
    FORMAT_HTML,
    FORMAT_PPROF,
    FORMAT_SPEEDSCOPE,
    FORMAT_TRACE,
};

/* Borrows everything. */
struct report {
    struct query *query;
    const struct measure *measure; /* of the samples that the query was given */
    struct query *classes; /* the same samples by class, to follow a list of sites, or NULL */
    const struct collections *collections; /* for VIEW_GC */
    struct timeline *timeline;             /* for a page */
    const struct rows *rows;               /* for pprof and speedscope */
    enum view view;
    double threshold;     /* percent */
    bool exact;           /* the threshold was asked for, so it has no exceptions */
    uint32_t depth;       /* frames shown of each stack, or UINT32_MAX */
    const char *covered;  /* printable */
    const json_t *status; /* the daemon's, or NULL */
    FILE *out;
    unsigned width; /* in columns, for text */
    bool colour;
};

void render_text(const struct report *report);
void render_json(const struct report *report);
void render_folded(const struct report *report); /* of VIEW_TREE */
void render_html(const struct report *report);   /* of VIEW_TREE or VIEW_CALLERS */

/* What the threshold and depth come to. */
static inline struct tree_shape report_shape(const struct report *report) {
    long double limit = (long double)report->query->counters.weight * report->threshold / 100;

    return (struct tree_shape){
        .inverted = report->view == VIEW_CALLERS,
        .min_ns = (uint64_t)limit,
        .near_callers = report->view == VIEW_CALLERS && !report->exact,
        /* The top of the tree is a process; that of its inverse is a frame. */
        .max_depth = report->view == VIEW_CALLERS ? report->depth - 1 : report->depth,
    };
}
