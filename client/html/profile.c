/* The page of one report. docs/html.md says what it shows. */
#include "client/html/page.h"
#include "client/html/timeline.h"
#include "client/render/text.h"
#include "lib/base/clock.h"
#include "lib/base/text.h"

/* Returns each node's number on the page (g_free). */
static uint32_t *add_tree(struct page *page, const struct calls *calls) {
    uint32_t *ranks = g_new0(uint32_t, calls->n_nodes);
    uint32_t depth = 0;

    for (uint32_t id = calls->links[0].child; id;) {
        ranks[id] = page_add_node(page, depth, calls->nodes[id].site);
        if (calls->links[id].child) {
            id = calls->links[id].child;
            depth++;
            continue;
        }
        for (; id && !calls->links[id].sibling; depth--)
            id = calls->nodes[id].parent;
        id = calls->links[id].sibling;
    }
    return ranks;
}

static json_t *describe_threads(const struct timeline *timeline, GHashTable *subjects) {
    struct entries *entries = timeline->query->entries;
    json_t *threads = json_array();

    for (guint i = 0; i < timeline->threads->len; i++) {
        const struct timeline_thread *thread = timeline->threads->pdata[i];
        const struct entry *process = entries_get(entries, thread->process);
        g_autofree char *host = text_printable(entries_span_hosts(entries) ? process->host : "");

        json_array_append_new(
            threads, json_pack("{ss sI sI ss sI ss si}", "name", thread->name, "tid",
                               (json_int_t)thread->tid, "process", (json_int_t)thread->process,
                               "comm", entries_name(entries, thread->process), "pid",
                               (json_int_t)process->pid, "host", host, "subject",
                               GPOINTER_TO_INT(g_hash_table_lookup(subjects, thread->subject))));
    }
    return threads;
}

static json_t *describe_collections(const struct timeline *timeline, GHashTable *subjects) {
    json_t *list = json_array();

    COLLECTIONS_FOR_EACH (entry, timeline->collections)
        json_array_append_new(
            list, json_pack("[IIibsss]", (json_int_t)(entry->start - timeline->start),
                            (json_int_t)entry->duration,
                            GPOINTER_TO_INT(g_hash_table_lookup(subjects, entry->subject)),
                            entry->concurrent, entry->kind, entry->cause, entry->trigger ?: ""));
    return list;
}

static void add_timeline(struct page *page, const struct timeline *timeline) {
    g_autoptr(GHashTable) subjects = g_hash_table_new(NULL, NULL);

    for (guint i = 0; i < timeline->collections->subjects->len; i++)
        g_hash_table_insert(subjects, timeline->collections->subjects->pdata[i],
                            GUINT_TO_POINTER(i));
    page_set(page, "threads", describe_threads(timeline, subjects));
    page_set(page, "collections", describe_collections(timeline, subjects));
    page_set(page, "startMs", json_integer((json_int_t)(timeline->start / NS_PER_MS)));
    page_set(page, "bucketNs", json_integer((json_int_t)timeline->bucket_ns));
    page_set(page, "buckets", json_integer(timeline->n_buckets));

    for (guint i = 0; i < timeline->cells->len; i++) {
        const struct timeline_cell *cell = &g_array_index(timeline->cells, struct timeline_cell, i);

        page_add_cell(page, (struct page_cell){cell->node, cell->thread, (uint32_t)cell->time,
                                               cell->weight, cell->count});
    }
}

void render_html(const struct report *report) {
    auto_page struct page page = page_new(report->measure);
    g_autofree uint32_t *ranks = add_tree(&page, &report->query->calls);
    g_auto(GStrv) header = text_header_lines(report);

    page_add_header(&page, header, report->query);
    page_set(&page, "inverted", json_boolean(report->view == VIEW_CALLERS));
    page_set(&page, "threshold", json_real(report->threshold));
    page_set(&page, "depth", json_integer(report->depth));

    timeline_finish(report->timeline, ranks);
    add_timeline(&page, report->timeline);
    page_add_places(&page, report->query);
    page_write(&page, report->out);
}
