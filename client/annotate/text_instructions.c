/* A listing's disassembly, with its jumps drawn and the source line above each stretch. */
#include <inttypes.h>

#include "client/annotate/arrows.h"
#include "client/annotate/text.h"
#include "client/render/fit.h"
#include "lib/base/text.h"

#define WHOLE_UP_TO 80 /* instructions; of more, those far from any sample are folded */
#define CONTEXT 3
#define FOLD_MIN 10
#define LOOP_UP_TO 200 /* instructions of a loop that is shown whole */
#define HOT_LOOP_PERCENT 10
#define ALIGNMENT 16 /* less padding than this is not worth a line */
#define INDENT_MAX 6
#define NOTE_COLUMN 36
#define HIDDEN UINT32_MAX

struct printer {
    const struct annotation *annotation;
    const struct listing *listing;
    uint32_t *places; /* by instruction: which of the shown rows it is, or HIDDEN */
    struct gutter *gutters;
    unsigned n_lanes;
    int address_width, label_width;
    const struct locus *locus; /* of the last row */
};

static void show_near_samples(const struct listing *listing, bool *shown) {
    uint32_t count = listing->disassembly.n_instructions, end = 0;

    for (uint32_t i = 0; i < count; i++) {
        if (!listing->rows[i].weight.total_ns)
            continue;

        uint32_t from = i < end + CONTEXT + FOLD_MIN ? end : i - CONTEXT;
        end = MIN(i + CONTEXT + 1, count);
        memset(shown + from, true, end - from);
    }
}

/* Stretches of blocks at one depth of loops, which have a good part of the time. */
static void show_hot_loops(const struct listing *listing, bool *shown) {
    const struct block *blocks = listing->blocks.all;

    for (uint32_t id = 0, end = 0; id < listing->blocks.count; id = end) {
        struct weight weight = {0};

        for (; end < listing->blocks.count && blocks[end].depth == blocks[id].depth; end++)
            weight_add(&weight, listing->block_weights[end]);

        uint32_t length = blocks[end - 1].first + blocks[end - 1].n_instructions - blocks[id].first;
        if (blocks[id].depth && length <= LOOP_UP_TO &&
            cell_percent(weight.self_ns, listing->weight.self_ns) >= HOT_LOOP_PERCENT)
            memset(shown + blocks[id].first, true, length);
    }
}

static uint32_t choose_rows(struct printer *printer) {
    const struct annotation *annotation = printer->annotation;
    const struct listing *listing = printer->listing;
    uint32_t count = listing->disassembly.n_instructions, n_shown = 0;
    g_autofree bool *near = g_new0(bool, count);

    show_near_samples(listing, near);
    show_hot_loops(listing, near);
    printer->places = g_new(uint32_t, count);
    for (uint32_t i = 0; i < count; i++) {
        bool is_code = listing->blocks.by_instruction[i] != DISASSEMBLY_NONE ||
                       listing->rows[i].weight.total_ns;
        bool shown = annotation->folds
                         ? is_code && (near[i] || count <= WHOLE_UP_TO)
                         : annotation_keeps(annotation, listing->rows[i].weight, listing->weight);

        printer->places[i] = shown ? n_shown++ : HIDDEN;
    }
    return n_shown;
}

static void lay_out_arrows(struct printer *printer, uint32_t n_shown) {
    const struct listing *listing = printer->listing;
    g_autoptr(GArray) arrows = g_array_new(false, false, sizeof(struct arrow));

    for (uint32_t i = 0; i < listing->disassembly.n_instructions; i++) {
        const struct instruction *at = &listing->disassembly.instructions[i];
        uint32_t block = instruction_jumps(at) && printer->places[i] != HIDDEN
                             ? listing_target_block(listing, at)
                             : DISASSEMBLY_NONE;
        struct arrow arrow = {
            printer->places[i],
            block == DISASSEMBLY_NONE ? HIDDEN : printer->places[listing->blocks.all[block].first]};

        if (arrow.to != HIDDEN)
            g_array_append_val(arrows, arrow);
    }
    printer->gutters = arrows_lay_out(arrows, n_shown, &printer->n_lanes);
}

/* Prints all that is left of an instruction's text, and returns its width. */
static size_t print_margin(const struct printer *printer, struct weight weight, const char *address,
                           const char *label, struct gutter gutter, uint32_t depth) {
    const struct report *page = &printer->annotation->page;
    g_autofree char *left = g_strdup_printf("%*s  ", printer->address_width, address);
    g_autoptr(GString) lines = g_string_new(NULL);
    g_autoptr(GString) indent = g_string_new(NULL);
    size_t used = text_shares(printer->annotation, printer->listing, weight);

    g_string_printf(lines, "%-*s ", printer->label_width, label);
    arrows_draw(lines, gutter, printer->n_lanes);
    for (uint32_t i = 0; i < MIN(depth, INDENT_MAX); i++)
        g_string_append(indent, "┊ ");
    cell_print(page, STYLE_FAINT, left, 0);
    cell_print(page, STYLE_JUMP, lines->str, 0);
    cell_print(page, STYLE_INLINED, indent->str, 0);
    return used + strlen(left) + fit_width(lines->str) + fit_width(indent->str);
}

static bool passes_through(const struct locus *locus, const struct locus *call, uint32_t function) {
    for (; locus; locus = locus->caller)
        if (locus->caller == call && locus->function == function)
            return true;
    return false;
}

/* Announces the inlined calls that the last row was not in, the outermost first. */
static void print_calls(const struct printer *printer, const struct locus *locus,
                        struct gutter gutter) {
    if (!locus->caller || passes_through(printer->locus, locus->caller, locus->function))
        return;
    print_calls(printer, locus->caller, gutter);

    const struct annotation *annotation = printer->annotation;
    g_autofree char *call = text_position(locus->caller->script, locus->caller->line);
    text_rest(annotation, print_margin(printer, (struct weight){0}, "", "", gutter, locus->depth),
              STYLE_INLINED, "; %s, inlined%s%s",
              entries_name(annotation->tally->loci.entries, locus->function), *call ? " at " : "",
              call);
}

static void print_source(struct printer *printer, const struct locus *locus, struct gutter gutter) {
    if (locus == printer->locus)
        return;
    print_calls(printer, locus, gutter);
    if (locus->line || (printer->locus && printer->locus->line)) {
        g_autofree char *position = text_position(locus->script, locus->line);
        g_autofree char *text =
            source_line(listing_section(printer->listing, locus)->source, locus->line);

        text_rest(printer->annotation,
                  print_margin(printer, (struct weight){0}, "", "", gutter, locus->depth),
                  STYLE_FAINT, "; %s  %s", locus->line ? position : "no line",
                  text ? g_strchug(text) : "");
    }
    printer->locus = locus;
}

static char *note_of(const struct listing *listing, uint32_t index, const struct block *block,
                     struct gutter gutter) {
    const struct instruction *at = &listing->disassembly.instructions[index];
    const struct row *row = &listing->rows[index];
    GString *note = g_string_new(NULL);

    if (row->name) {
        g_string_printf(note, "%s%s", row->is_sampled ? "seen calling " : "→ ", row->name);
    } else if (instruction_jumps(at) && !gutter.jumps &&
               listing_target_block(listing, at) != DISASSEMBLY_NONE) {
        uint64_t offset = at->target - listing->body.code.address;

        g_string_printf(note, "%s %" PRIx64, offset > at->offset ? "↓" : "↑",
                        listing->body.base + offset);
    }
    for (uint32_t i = 0; block && at->n_cases && i < block->n_successors; i++)
        g_string_append_printf(note, "%s B%" PRIu32, i ? "" : "→",
                               listing->blocks.successors[block->first_successor + i]);
    if (block && block->first == index && block->heads_loop)
        g_string_append_printf(note, "%sloop, depth %" PRIu32, note->len ? "; " : "", block->depth);
    return g_string_free(note, false);
}

static void print_instruction(struct printer *printer, uint32_t index) {
    const struct listing *listing = printer->listing;
    const struct row *row = &listing->rows[index];
    struct gutter gutter = printer->gutters[printer->places[index]];
    uint32_t id = listing->blocks.by_instruction[index];
    const struct block *block = id == DISASSEMBLY_NONE ? NULL : &listing->blocks.all[id];
    bool labelled =
        block && block->first == index && (block->is_jumped_to || printer->annotation->blocks);
    g_autofree char *label = labelled ? g_strdup_printf("B%" PRIu32, id) : g_strdup("");
    g_autofree char *address = g_strdup_printf(
        "%" PRIx64, listing->body.base + listing->disassembly.instructions[index].offset);
    g_autofree char *note = note_of(listing, index, block, gutter);
    char text[ARCH_TEXT_MAX];

    if (block && (row->weight.total_ns || !listing->body.lacks_table))
        print_source(printer, row->locus, arrows_above(gutter));
    listing_format(listing, index, text);

    size_t used =
        print_margin(printer, row->weight, address, label, gutter, block ? row->locus->depth : 0);
    size_t width = *note ? MAX(strlen(text) + 2, NOTE_COLUMN) : 0;
    cell_print(&printer->annotation->page, STYLE_PLAIN, text, width);
    text_rest(printer->annotation, used + width, row->name ? STYLE_BOLD : STYLE_JUMP, "%s", note);
}

static void print_gap(const struct printer *printer, uint32_t from, uint32_t end,
                      struct gutter gutter) {
    const struct listing *listing = printer->listing;
    uint32_t n_instructions = 0, n_bytes = 0;

    if (from == end || printer->annotation->threshold > 0)
        return;
    for (uint32_t i = from; i < end; i++) {
        n_instructions += listing->blocks.by_instruction[i] != DISASSEMBLY_NONE;
        n_bytes += listing->disassembly.instructions[i].size;
    }

    if (!n_instructions && n_bytes < ALIGNMENT)
        return;

    size_t used = print_margin(printer, (struct weight){0}, "", "", gutter, 0);
    if (n_instructions) {
        text_rest(printer->annotation, used, STYLE_FAINT,
                  "⋮ %" PRIu32 " instruction%s without samples", n_instructions,
                  text_plural(n_instructions));
    } else {
        text_rest(printer->annotation, used, STYLE_FAINT, "⋮ %" PRIu32 " byte%s of padding or data",
                  n_bytes, text_plural(n_bytes));
    }
}

void text_instructions(const struct annotation *annotation, const struct listing *listing) {
    const char *title = listing->body.base ? "Address" : "Offset";
    struct printer printer = {
        annotation,
        listing,
        .address_width =
            MAX(snprintf(NULL, 0, "%" PRIx64, listing->body.base + listing->body.code.size),
                (int)strlen(title)),
        .label_width = snprintf(NULL, 0, "B%" PRIu32, listing->blocks.count),
    };
    g_autofree char *heading = g_strdup_printf("%*s  Instructions", printer.address_width, title);
    uint32_t count = listing->disassembly.n_instructions, next = 0;
    uint32_t n_shown = choose_rows(&printer);

    lay_out_arrows(&printer, n_shown);
    if (n_shown)
        text_heading(annotation, listing, heading);
    for (uint32_t i = 0; i < count; i++) {
        if (printer.places[i] == HIDDEN)
            continue;
        print_gap(&printer, next, i, arrows_above(printer.gutters[printer.places[i]]));
        print_instruction(&printer, i);
        next = i + 1;
    }
    print_gap(&printer, next, count, (struct gutter){0});
    g_free(printer.places);
    g_free(printer.gutters);
}
