#include "client/annotate/listing.h"

#include <inttypes.h>

#include "client/annotate/callees.h"
#include "lib/base/order.h"

struct making {
    struct listing *listing;
    struct entries *entries;
    struct sources *sources;
    GHashTable *lines; /* by section and number */
};

static guint hash_section(const void *key) {
    return ((const struct section *)key)->function;
}

static gboolean is_same_section(const void *left, const void *right) {
    const struct section *a = left, *b = right;

    return a->function == b->function && a->script == b->script;
}

static void free_section(void *data) {
    struct section *section = data;

    g_ptr_array_unref(section->lines);
    g_free(section);
}

static guint hash_line(const void *key) {
    const struct line *line = key;

    return g_direct_hash(line->section) + line->number;
}

static gboolean is_same_line(const void *left, const void *right) {
    const struct line *a = left, *b = right;

    return a->section == b->section && a->number == b->number;
}

const struct section *listing_section(const struct listing *listing, const struct locus *locus) {
    return g_hash_table_lookup(listing->index, &(struct section){locus->function, locus->script});
}

static struct section *add_section(struct making *making, const struct locus *locus) {
    struct listing *listing = making->listing;
    struct section *section = (struct section *)listing_section(listing, locus);

    if (!section) {
        const struct entry *function = entries_get(making->entries, locus->function);
        struct source_wish wish = {listing->copy->process, locus->script, locus->product,
                                   function->name, function->line ?: locus->line};

        section = g_new(struct section, 1);
        *section =
            (struct section){locus->function, locus->script, sources_find(making->sources, &wish),
                             .inlined = true, .lines = g_ptr_array_new()};
        g_ptr_array_add(listing->sections, section);
        g_hash_table_add(listing->index, section);
    }
    section->inlined &= locus->caller != NULL;
    section->last = MAX(section->last, locus->line);
    return section;
}

static void add_to_lines(struct making *making, const struct spot *spot) {
    const struct locus *innermost = spot->locus;
    const struct locus *end = NULL;

    /* Of an inlined copy, the lines that call it are not its own. */
    for (const struct locus *locus = innermost; locus; locus = locus->caller)
        end = locus->function == making->listing->copy->function ? locus->caller : end;
    for (const struct locus *locus = innermost; locus != end; locus = locus->caller) {
        struct section *section = add_section(making, locus);
        struct line like = {section, locus->line};
        struct line *line = g_hash_table_lookup(making->lines, &like);
        struct weight weight =
            locus == innermost ? spot->weight : (struct weight){.total_ns = spot->weight.total_ns};

        if (!line) {
            g_hash_table_add(making->lines, line = g_memdup2(&like, sizeof(like)));
            g_ptr_array_add(making->listing->lines, line);
            g_ptr_array_add(section->lines, line);
        }
        if (line->counted == spot)
            continue;
        line->counted = spot;
        line->inlined_ns += spot->weight.self_ns - weight.self_ns;
        making->listing->has_inlined_time |= line->inlined_ns > 0;
        weight_add(&line->weight, weight);
        weight_add(&section->weight, weight);
    }
}

static int by_number(const void *left, const void *right) {
    const struct line *a = *(void *const *)left, *b = *(void *const *)right;

    return ascending(a->number, b->number);
}

static int by_line_weight(const void *left, const void *right) {
    const struct line *a = *(void *const *)left, *b = *(void *const *)right;

    return weight_compare(a->weight, b->weight) ?: by_number(left, right);
}

static int by_section_weight(const void *left, const void *right, void *data) {
    const struct section *a = *(void *const *)left, *b = *(void *const *)right;
    uint32_t function = ((const struct copy *)data)->function;

    return (b->function == function) - (a->function == function)
               ?: weight_compare(a->weight, b->weight);
}

static void sort_lines(struct listing *listing) {
    g_ptr_array_sort(listing->lines, by_line_weight);
    g_ptr_array_sort_with_data(listing->sections, by_section_weight, (void *)listing->copy);
    for (guint i = 0; i < listing->sections->len; i++)
        g_ptr_array_sort(((struct section *)listing->sections->pdata[i])->lines, by_number);
}

static void add_rows(struct making *making, const GPtrArray *spots) {
    struct listing *listing = making->listing;
    const struct body *body = &listing->body;
    g_autoptr(GArray) interrupted = g_array_new(false, false, sizeof(uint32_t));

    for (guint i = 0; i < spots->len; i++) {
        const struct spot *spot = spots->pdata[i];

        if (spot->interrupted && spot->at - body->base < body->code.size)
            g_array_append_val(interrupted, (uint32_t){(uint32_t)(spot->at - body->base)});
    }
    listing->disassembly = disassemble(&body->code, interrupted);
    listing->rows = g_new0(struct row, listing->disassembly.n_instructions);
    if (body->locate_ahead)
        body->locate_ahead(body, &listing->disassembly);
    for (uint32_t i = 0; i < listing->disassembly.n_instructions; i++) {
        listing->rows[i].locus =
            body->locate(body, body_offset_of(&listing->disassembly.instructions[i]));
        for (const struct locus *locus = listing->rows[i].locus; locus; locus = locus->caller)
            add_section(making, locus);
    }
    callees_name(listing, spots);
    listing->blocks = blocks_find(&listing->disassembly, body->code.address);
    listing->block_weights = g_new0(struct weight, listing->blocks.count);
}

static void add_spot(struct making *making, const struct spot *spot) {
    struct listing *listing = making->listing;
    uint32_t index = listing->rows
                         ? disassembly_find(&listing->disassembly, spot->at - listing->body.base)
                         : DISASSEMBLY_NONE;

    if (index != DISASSEMBLY_NONE) {
        uint32_t block = listing->blocks.by_instruction[index];

        weight_add(&listing->rows[index].weight, spot->weight);
        if (listing->body.lacks_table && spot->weight.total_ns)
            listing->rows[index].locus = spot->locus;
        if (block != DISASSEMBLY_NONE)
            weight_add(&listing->block_weights[block], spot->weight);
    }
    weight_add(&listing->weight, spot->weight);

    if (spot->weight.total_ns)
        add_to_lines(making, spot);
}

struct listing *listing_new(struct tally *tally, struct sources *sources, const GPtrArray *spots,
                            struct body body) {
    g_autoptr(GHashTable) lines = g_hash_table_new(hash_line, is_same_line);
    struct listing *listing = g_new(struct listing, 1);
    struct making making = {listing, tally->loci.entries, sources, lines};

    *listing = (struct listing){
        .copy = ((const struct spot *)spots->pdata[0])->copy,
        .sections = g_ptr_array_new_with_free_func(free_section),
        .lines = g_ptr_array_new_with_free_func(g_free),
        .index = g_hash_table_new(hash_section, is_same_section),
        .body = body,
    };
    if (!body.absence)
        add_rows(&making, spots);
    for (guint i = 0; i < spots->len; i++)
        add_spot(&making, spots->pdata[i]);
    sort_lines(listing);
    return listing;
}

void listing_free(struct listing *listing) {
    if (!listing)
        return;
    g_ptr_array_unref(listing->sections);
    g_ptr_array_unref(listing->lines);
    g_hash_table_unref(listing->index);
    for (uint32_t i = 0; i < listing->disassembly.n_instructions; i++)
        g_free(listing->rows[i].name);
    g_free(listing->rows);
    disassembly_clear(&listing->disassembly);
    blocks_clear(&listing->blocks);
    g_free(listing->block_weights);
    g_free(listing);
}

uint32_t listing_target_block(const struct listing *listing, const struct instruction *from) {
    uint32_t index =
        from->target && from->flow != FLOW_CALL
            ? disassembly_at(&listing->disassembly, from->target - listing->body.code.address)
            : DISASSEMBLY_NONE;
    uint32_t block = index == DISASSEMBLY_NONE ? index : listing->blocks.by_instruction[index];

    return block != DISASSEMBLY_NONE && listing->blocks.all[block].first == index
               ? block
               : DISASSEMBLY_NONE;
}

void listing_format(const struct listing *listing, uint32_t index, char text[ARCH_TEXT_MAX]) {
    const struct instruction *at = &listing->disassembly.instructions[index];
    const uint8_t *bytes = listing->body.code.bytes + at->offset;
    uint32_t block = listing_target_block(listing, at);
    char label[sizeof("B4294967295")];

    g_snprintf(label, sizeof(label), "B%" PRIu32, block);
    if (at->flow != FLOW_DATA) {
        arch_format(bytes, at->size, listing->body.code.address + at->offset,
                    block == DISASSEMBLY_NONE ? NULL : label, text);
    } else if (block != DISASSEMBLY_NONE) {
        g_snprintf(text, ARCH_TEXT_MAX, ".quad   %s", label);
    } else {
        int used = g_snprintf(text, ARCH_TEXT_MAX, ".byte  ");

        for (size_t i = 0; i < at->size; i++)
            used += g_snprintf(text + used, ARCH_TEXT_MAX - used, " %02x", bytes[i]);
    }
}
