/*
 * Writes the page around its data: facts in JSON, and columns of numbers. Each is compressed and in
 * base 64, so no byte of a name ever meets the HTML parser. page/data.mjs reads them.
 */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdio.h>

#include "client/query/query.h"
#include "client/render/measure.h"

enum page_column {
    /* For each node of the tree, parents first, without the root. */
    COLUMN_RISE, /* how many levels its parent is above the node before it */
    COLUMN_CALL, /* which of the sites that its parent's entry calls, from 1 */
    /* For each distinct call, in the order of those numbers. */
    COLUMN_CALLER, /* its entry plus one, or 0 for the root */
    COLUMN_SITE,   /* the entry that it calls, its tier and a mark of inlining */
    /* For each cell, by node. */
    COLUMN_STEP, /* from the node of the cell before it */
    COLUMN_THREAD,
    COLUMN_BUCKET,
    COLUMN_WEIGHT,
    COLUMN_SAMPLES,
    PAGE_COLUMNS,
};

/* It owns its members. */
struct page {
    json_t *facts;
    GString *columns[PAGE_COLUMNS];
    uint32_t n_nodes; /* with the root */
    uint32_t n_cells;
    uint32_t last_node;
    GArray *path;      /* the entries down to the latest node, plus one, after a 0 for the root */
    GArray *n_callees; /* by those numbers */
    GHashTable *calls; /* what COLUMN_CALL has for a caller and a site */
};

/* Starts with the words for `measure` and the tiers, no limits and no timeline. */
struct page page_new(const struct measure *measure);
void page_clear(struct page *page);

/* Takes `value`. */
void page_set(struct page *page, const char *key, json_t *value);

/* Adds the next node, depth first, and returns its number. A process has depth 0. */
uint32_t page_add_node(struct page *page, uint32_t depth, struct site site);

struct page_cell {
    uint32_t node, thread, bucket;
    uint64_t weight, count;
};

/* Cells come in the order of their nodes. */
void page_add_cell(struct page *page, struct page_cell cell);

/* Names every entry of the query. Those that differ only by line share an owner. */
void page_add_places(struct page *page, const struct query *query);

/* The title and the lines below it, and then a note of what the shape left out unasked. */
void page_add_header(struct page *page, char **lines, const struct query *query);

void page_write(struct page *page, FILE *out);

#define auto_page __attribute__((cleanup(page_clear)))
