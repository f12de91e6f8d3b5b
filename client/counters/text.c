#include "client/annotate/text.h"

#include <inttypes.h>

#include "client/command/times.h"
#include "client/counters/ranking.h"
#include "lib/base/text.h"

#define VERSIONS_UNFOLDED 8
#define COLUMNS "%20s %9s  %-10s %8s %6s  %7s %9s  %s"

static char *successors_of(const struct counted_block *block) {
    GString *text = g_string_new(NULL);

    for (uint32_t i = 0; i < block->n_successors; i++)
        g_string_append_printf(text, "#%" PRIu32 " ", block->successors[i]);
    return g_string_free(text, FALSE);
}

static char *number_if(bool known, uint64_t number) {
    return known ? g_strdup_printf("%" PRIu64, number) : g_strdup("-");
}

/* "#7" is the JIT's own id. "B7" would be a block that was found by following the code. */
static void print_block(const struct annotation *annotation, const struct counted_view *view,
                        const struct counted_block *block) {
    g_autofree char *count = g_strdup_printf("%" PRIu64, block->count);
    g_autofree char *of_counts = cell_share_text(block->count, view->counted->total);
    g_autofree char *id = g_strdup_printf("#%" PRIu32, block->id);
    g_autofree char *offset =
        block->size ? g_strdup_printf("%" PRIx32, block->offset) : g_strdup("-");
    g_autofree char *size = number_if(block->size, block->size);
    g_autofree char *samples = number_if(block->is_placed, block->sampled.samples);
    g_autofree char *of_time = cell_share_text(block->sampled.self_ns, view->sampled.self_ns);
    g_autofree char *successors = successors_of(block);

    text_rest(annotation, 0, STYLE_PLAIN, COLUMNS, count, of_counts, id, offset, size, samples,
              of_time, successors);
}

static void print_blocks(const struct annotation *annotation, const struct counted_view *view) {
    size_t n_hidden = 0;

    fputc('\n', annotation->page.out);
    text_rest(annotation, 0, STYLE_BOLD, COLUMNS, "Exact count", "Of counts", "Block", "Offset",
              "Bytes", "Samples", "Of time", "Successors");
    for (size_t i = 0; i < view->n_blocks; i++)
        if (ranking_keeps(annotation, view, &view->blocks[i]))
            print_block(annotation, view, &view->blocks[i]);
        else
            n_hidden++;
    if (n_hidden)
        text_rest(annotation, 0, STYLE_FAINT, "  ⋮ %zu more block%s", n_hidden,
                  text_plural(n_hidden));
}

/* Indented, so that a target's text cannot pass for ours. */
static void print_text(const struct annotation *annotation, const char *title, const char *text) {
    if (!*text)
        return;
    fputc('\n', annotation->page.out);
    text_rest(annotation, 0, STYLE_BOLD, "%s, as the JIT gave it:", title);
    for (size_t length; *text; text += length + (text[length] != '\0')) {
        length = strcspn(text, "\n");
        fprintf(annotation->page.out, "  │ %.*s\n", (int)length, text);
    }
}

static void print_version(const struct annotation *annotation, const char *name,
                          const struct counted *counted) {
    auto_counted_view struct counted_view view = counted_view(annotation->counts, counted);
    g_autofree char *variant = text_printable(view.variant);
    g_autofree char *since = times_format(view.since);
    g_autofree char *until = times_format(view.freed ?: counted->read);
    g_autoptr(GString) title = g_string_new(profile_tier_names[view.tier]);

    if (*variant)
        g_string_append_printf(title, " (%s)", variant);
    if (view.address)
        g_string_append_printf(title, " at %#" PRIx64, view.address);
    fputc('\n', annotation->page.out);
    text_rest(annotation, 0, STYLE_BOLD, "── %s: %s in pid %" PRIu32, name, title->str,
              counted->pid);

    g_autofree char *summary = g_strdup_printf(
        "Counted by the code itself from %s until %s%s. %" PRIu64 " sample%s in it.", since,
        view.freed ? "it was freed at " : "", until, view.sampled.samples,
        view.sampled.samples == 1 ? " is" : "s are");
    cell_paragraph(&annotation->page, STYLE_PLAIN, summary);
    print_blocks(annotation, &view);
    print_text(annotation, "Schedule", view.schedule);
    print_text(annotation, "Listing", view.listing);
}

static void print_function(const struct annotation *annotation, const struct ranked *ranked) {
    struct entries *entries = annotation->tally->loci.entries;
    const struct entry *entry = entries_get(entries, ranked->function);
    const char *name = entries_name(entries, ranked->function);
    g_autofree char *position = text_position(entry->script, entry->line);
    guint n_versions = ranked->versions->len;
    guint n_shown = annotation->folds ? MIN(n_versions, VERSIONS_UNFOLDED) : n_versions;

    fputc('\n', annotation->page.out);
    text_rest(annotation, 0, STYLE_BOLD,
              "━━ Exact counts of %s  %s  %" PRIu64 " block%s run, in %u version%s", name, position,
              ranked->total, text_plural(ranked->total), n_versions, text_plural(n_versions));
    for (guint i = 0; i < n_shown; i++)
        print_version(annotation, name, ranked->versions->pdata[i]);
    if (n_shown < n_versions) {
        fputc('\n', annotation->page.out);
        text_rest(annotation, 0, STYLE_FAINT, "Hidden: %u version%s with lower counts.",
                  n_versions - n_shown, text_plural(n_versions - n_shown));
    }
}

void ranking_text(const struct annotation *annotation) {
    for (guint i = 0; i < annotation->ranking->len; i++)
        print_function(annotation, annotation->ranking->pdata[i]);
}
