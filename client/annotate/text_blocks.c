/* The table of a listing's basic blocks. */
#include <inttypes.h>

#include "client/annotate/text.h"
#include "lib/base/text.h"

#define WHOLE_UP_TO 40 /* blocks; of more, those without samples are folded */
#define COLUMNS " %-6s %8s %6s %5s  %-22s %s"

static char *successors_of(const struct blocks *blocks, const struct block *block) {
    GString *text = g_string_new(NULL);

    for (uint32_t i = 0; i < block->n_successors; i++)
        g_string_append_printf(text, "B%" PRIu32 " ",
                               blocks->successors[block->first_successor + i]);
    return g_string_free(g_string_append(text, block_exit_names[block->exit]), false);
}

/* That of its heaviest instruction, or else of its first. */
static char *position_of(const struct listing *listing, const struct block *block) {
    const struct row *best = &listing->rows[block->first];

    for (const struct row *row = best, *end = row + block->n_instructions; row < end; row++)
        if (row->locus->line &&
            (!best->locus->line || weight_compare(row->weight, best->weight) < 0))
            best = row;
    return best->locus->line ? text_position(best->locus->script, best->locus->line) : g_strdup("");
}

static void print_block(const struct annotation *annotation, const struct listing *listing,
                        uint32_t id) {
    const struct block *block = &listing->blocks.all[id];
    g_autofree char *successors = successors_of(&listing->blocks, block);
    g_autofree char *position = position_of(listing, block);
    size_t used = text_shares(annotation, listing, listing->block_weights[id]);

    text_rest(annotation, used, STYLE_PLAIN,
              " B%-5" PRIu32 " %8" PRIx64 " %6" PRIu32 " %5" PRIu32 "  %-22s %s", id,
              listing->body.base + block->offset, block->size, block->depth, successors, position);
}

void text_blocks(const struct annotation *annotation, const struct listing *listing) {
    g_autofree uint32_t *order = annotation_block_order(listing);
    g_autofree char *heading =
        g_strdup_printf(COLUMNS, "Block", listing->body.base ? "Address" : "Offset", "Bytes",
                        "Loops", "Successors", "Line");
    bool folds = annotation->folds && listing->blocks.count > WHOLE_UP_TO;
    size_t used = text_heading(annotation, listing, heading);
    uint32_t n_hidden = 0;

    for (uint32_t i = 0; i < listing->blocks.count; i++) {
        struct weight weight = listing->block_weights[order[i]];

        if (folds ? weight.total_ns : annotation_keeps(annotation, weight, listing->weight))
            print_block(annotation, listing, order[i]);
        else
            n_hidden++;
    }
    if (n_hidden)
        text_rest(annotation, 0, STYLE_FAINT, "%*s ⋮ %" PRIu32 " more block%s", (int)used, "",
                  n_hidden, text_plural(n_hidden));
}
