/*
 * A marking profile: what was marked of each class, from which classes and roots, and the chain
 * that keeps it alive. A chain follows the retainer with the most bytes at each step, and turns to
 * the next only where that would lead in a circle.
 */
#include <jitprof/wire.h>

#include "client/heap/surveys.h"
#include "lib/base/order.h"

#define CHAINS_MAX 256 /* each takes a search of the graph */
#define LINKS_MAX 256  /* that are shown of one chain */

struct edge {
    uint32_t class, retainer;
    bool root;
    uint64_t objects, bytes;
};

struct node {
    const struct edge *edges, *end; /* the largest first */
    const struct edge *next;        /* to try, in the search with the number `visit` */
    uint32_t visit;
    uint64_t objects, bytes;
};

struct graph {
    const struct survey *survey;
    struct node *nodes; /* one for each name */
    uint32_t visit;
};

static int by_ends(const void *a, const void *b) {
    const struct edge *left = a, *right = b;

    return ascending(left->class, right->class)
               ?: ascending(left->retainer, right->retainer) ?: ascending(left->root, right->root);
}

static int by_class_then_size(const void *a, const void *b) {
    const struct edge *left = a, *right = b;

    return ascending(left->class, right->class)
               ?: descending(left->bytes, right->bytes) ?: descending(left->root, right->root);
}

/* Rows with the same ends become one. */
static GArray *read_edges(const struct survey *survey) {
    GArray *edges = g_array_new(FALSE, FALSE, sizeof(struct edge));
    guint n_merged = 0;

    for (size_t i = 0; i < survey->n_rows; i++) {
        const struct jitprof_wire_objects *row =
            (const struct jitprof_wire_objects *)survey->rows + i;
        struct edge edge = {survey_name(survey, row->name),
                            survey_name(survey, row->retainer & ~JITPROF_WIRE_ROOT),
                            row->retainer & JITPROF_WIRE_ROOT, MIN(row->objects, SURVEY_COUNT_MAX),
                            MIN(row->bytes, SURVEY_COUNT_MAX)};

        g_array_append_val(edges, edge);
    }
    g_array_sort(edges, by_ends);

    struct edge *all = (struct edge *)edges->data;
    for (guint i = 0; i < edges->len; i++) {
        if (n_merged && by_ends(&all[n_merged - 1], &all[i]) == 0) {
            all[n_merged - 1].objects += all[i].objects;
            all[n_merged - 1].bytes += all[i].bytes;
        } else {
            all[n_merged++] = all[i];
        }
    }
    g_array_sort(g_array_set_size(edges, n_merged), by_class_then_size);
    return edges;
}

static struct node *new_nodes(const GArray *edges, size_t n_names) {
    struct node *nodes = g_new0(struct node, n_names);

    for (guint i = 0; i < edges->len; i++) {
        const struct edge *edge = &g_array_index(edges, struct edge, i);
        struct node *node = &nodes[edge->class];

        node->edges = node->edges ?: edge;
        node->end = edge + 1;
        node->objects += edge->objects;
        node->bytes += edge->bytes;
    }
    return nodes;
}

static json_t *describe_edge(const struct graph *graph, const struct edge *edge) {
    const char *unnamed = edge->root ? "(a root)" : "(unknown)";

    return json_pack("{ss sb sI sI}", "name",
                     edge->retainer ? graph->survey->names->pdata[edge->retainer] : unnamed, "root",
                     edge->root, "objects", (json_int_t)edge->objects, "bytes",
                     (json_int_t)edge->bytes);
}

static void enter(struct graph *graph, GPtrArray *path, struct node *node) {
    node->visit = graph->visit;
    node->next = node->edges;
    g_ptr_array_add(path, node);
}

/* The nodes on the way to a root, or to a retainer of which no more is known; none in a circle. */
static GPtrArray *find_path(struct graph *graph, struct node *start) {
    GPtrArray *path = g_ptr_array_new();

    graph->visit++;
    enter(graph, path, start);
    while (path->len) {
        struct node *node = path->pdata[path->len - 1];

        if (node->next == node->end) {
            g_ptr_array_set_size(path, (int)path->len - 1);
            continue;
        }

        const struct edge *edge = node->next++;
        struct node *retainer = &graph->nodes[edge->retainer];
        if (edge->root || !edge->retainer || !retainer->edges)
            break;
        if (retainer->visit != graph->visit)
            enter(graph, path, retainer);
    }
    return path;
}

static json_t *describe_chain(struct graph *graph, struct node *start) {
    g_autoptr(GPtrArray) path = find_path(graph, start);
    json_t *chain = json_array();

    for (guint i = 0; i < MIN(path->len, LINKS_MAX); i++) {
        const struct node *node = path->pdata[i];
        json_t *link = describe_edge(graph, node->next - 1);

        json_object_set_new(link, "of_bytes", json_integer((json_int_t)node->bytes));
        json_array_append_new(chain, link);
    }
    return chain;
}

static json_t *describe_class(struct graph *graph, struct node *node, bool with_chain) {
    json_t *retainers = json_array();

    for (const struct edge *edge = node->edges; edge < node->end; edge++)
        json_array_append_new(retainers, describe_edge(graph, edge));
    return json_pack("{ss sI sI so so}", "name",
                     (const char *)graph->survey->names->pdata[node - graph->nodes], "objects",
                     (json_int_t)node->objects, "bytes", (json_int_t)node->bytes, "retainers",
                     retainers, "chain", with_chain ? describe_chain(graph, node) : json_null());
}

static int larger_first(const void *a, const void *b) {
    const struct node *left = *(struct node *const *)a, *right = *(struct node *const *)b;

    return descending(left->bytes, right->bytes);
}

json_t *marking_describe(const struct survey *survey, const char *class_name) {
    g_autoptr(GArray) edges = read_edges(survey);
    g_autofree struct node *nodes = new_nodes(edges, survey->names->len);
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    struct graph graph = {survey, nodes};
    json_t *classes = json_array();
    uint64_t objects = 0, bytes = 0;

    for (guint i = 0; i < survey->names->len; i++) {
        objects += nodes[i].objects;
        bytes += nodes[i].bytes;
        if (nodes[i].edges && (!class_name || g_str_equal(class_name, survey->names->pdata[i])))
            g_ptr_array_add(chosen, &nodes[i]);
    }
    g_ptr_array_sort(chosen, larger_first);
    for (guint i = 0; i < chosen->len; i++)
        json_array_append_new(classes, describe_class(&graph, chosen->pdata[i], i < CHAINS_MAX));
    return json_pack("{sI sI so}", "objects", (json_int_t)objects, "bytes", (json_int_t)bytes,
                     "classes", classes);
}
