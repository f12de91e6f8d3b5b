/* The schema is in docs/annotate.md. Each row is built and written by itself. */
#include <inttypes.h>

#include "client/annotate/annotation.h"
#include "client/render/cells.h"
#include "lib/control/message.h"

#define SCHEMA_VERSION 1
#define DUMP_FLAGS (JSON_COMPACT | JSON_REAL_PRECISION(6))

/* Takes `object`, and writes it as an element of a list that is left open for more members. */
static void put_open(FILE *out, json_t *object, bool first) {
    fputs(first ? "\n{" : ",\n{", out);
    json_dumpf(object, out, DUMP_FLAGS | JSON_EMBED);
    json_decref(object);
}

static void put_element(FILE *out, json_t *object, size_t *count) {
    put_open(out, object, !(*count)++);
    fputc('}', out);
}

static void set_number(json_t *object, const char *key, uint64_t number) {
    json_object_set_new(object, key, json_integer((json_int_t)number));
}

static json_t *new_address(uint64_t address) {
    return address ? json_sprintf("%#" PRIx64, address) : json_null();
}

static json_t *with_weight(json_t *object, struct weight weight, struct weight whole) {
    set_number(object, "samples", weight.samples);
    set_number(object, "self_ns", weight.self_ns);
    set_number(object, "total_ns", weight.total_ns);
    json_object_set_new(object, "percent", json_real(cell_percent(weight.self_ns, whole.self_ns)));
    return object;
}

static json_t *new_name(const struct annotation *annotation, uint32_t function) {
    return json_string(entries_name(annotation->tally->loci.entries, function));
}

static void put_sources(const struct annotation *annotation, const struct listing *listing) {
    size_t count = 0;

    fputs(",\n\"sources\":[", annotation->page.out);
    for (guint i = 0; i < listing->sections->len; i++) {
        const struct section *section = listing->sections->pdata[i];

        put_element(annotation->page.out,
                    json_pack("{so so sb ss so}", "function",
                              new_name(annotation, section->function), "script",
                              message_text(section->script), "inlined", section->inlined, "state",
                              source_state_names[section->source.state], "path",
                              message_text(section->source.file ? section->source.path : NULL)),
                    &count);
    }
    fputc(']', annotation->page.out);
}

static void put_lines(const struct annotation *annotation, const struct listing *listing) {
    uint64_t no_line_ns = 0;
    size_t count = 0;

    fputs(",\n\"lines\":[", annotation->page.out);
    for (guint i = 0; i < listing->lines->len; i++) {
        const struct line *line = listing->lines->pdata[i];
        const struct section *section = line->section;

        no_line_ns += line->number ? 0 : line->weight.self_ns;
        if (!line->number ||
            !annotation_keeps(annotation, line_whole_weight(line), listing->weight))
            continue;

        g_autofree char *text = source_line(section->source, line->number);
        json_t *object =
            json_pack("{so so sI sb ss?}", "function", new_name(annotation, section->function),
                      "script", message_text(section->script), "line", (json_int_t)line->number,
                      "inlined", section->inlined, "text", text);
        set_number(object, "inlined_ns", line->inlined_ns);
        put_element(annotation->page.out, with_weight(object, line->weight, listing->weight),
                    &count);
    }
    fprintf(annotation->page.out, "],\"no_line_ns\":%" PRIu64, no_line_ns);
}

static json_t *new_inlining(const struct annotation *annotation, const struct locus *locus) {
    json_t *calls = json_array();

    for (; locus->caller; locus = locus->caller)
        json_array_append_new(calls, json_pack("{so so sI}", "function",
                                               new_name(annotation, locus->function), "call_script",
                                               message_text(locus->caller->script), "call_line",
                                               (json_int_t)locus->caller->line));
    return calls;
}

static json_t *new_block_id(uint32_t id) {
    return id == DISASSEMBLY_NONE ? json_null() : json_integer(id);
}

static json_t *new_instruction(const struct annotation *annotation, const struct listing *listing,
                               uint32_t index) {
    const struct instruction *at = &listing->disassembly.instructions[index];
    const struct row *row = &listing->rows[index];
    g_autoptr(GString) bytes = g_string_new(NULL);
    char text[ARCH_TEXT_MAX];

    for (size_t i = 0; i < at->size; i++)
        g_string_append_printf(bytes, "%02x", listing->body.code.bytes[at->offset + i]);
    listing_format(listing, index, text);

    json_t *object =
        json_pack("{sI ss ss so so sI}", "offset", (json_int_t)at->offset, "bytes", bytes->str,
                  "text", text, "block", new_block_id(listing->blocks.by_instruction[index]),
                  "script", message_text(row->locus->script), "line", (json_int_t)row->locus->line);
    if (at->flow == FLOW_DATA)
        json_object_set_new(object, "data", json_true());
    else if (at->target)
        json_object_set_new(object, "target", new_address(at->target));
    if (listing_target_block(listing, at) != DISASSEMBLY_NONE)
        set_number(object, "target_block", listing_target_block(listing, at));
    if (row->name)
        json_object_set_new(object, row->is_sampled ? "sampled_callees" : "target_name",
                            json_string(row->name));
    if (row->locus->caller)
        json_object_set_new(object, "inlined", new_inlining(annotation, row->locus));
    return with_weight(object, row->weight, listing->weight);
}

static void put_instructions(const struct annotation *annotation, const struct listing *listing) {
    size_t count = 0;

    fputs(",\n\"instructions\":[", annotation->page.out);
    for (uint32_t i = 0; i < listing->disassembly.n_instructions; i++)
        if (annotation_keeps(annotation, listing->rows[i].weight, listing->weight))
            put_element(annotation->page.out, new_instruction(annotation, listing, i), &count);
    fputc(']', annotation->page.out);
}

static json_t *new_block(const struct listing *listing, uint32_t id) {
    const struct block *block = &listing->blocks.all[id];
    json_t *successors = json_array();

    for (uint32_t i = 0; i < block->n_successors; i++)
        json_array_append_new(successors,
                              json_integer(listing->blocks.successors[block->first_successor + i]));
    return with_weight(json_pack("{sI sI sI so ss? sI sb}", "id", (json_int_t)id, "offset",
                                 (json_int_t)block->offset, "size", (json_int_t)block->size,
                                 "successors", successors, "exit",
                                 block->exit ? block_exit_names[block->exit] : NULL, "loop_depth",
                                 (json_int_t)block->depth, "loop_header", block->heads_loop),
                       listing->block_weights[id], listing->weight);
}

static void put_blocks(const struct annotation *annotation, const struct listing *listing) {
    size_t count = 0;

    fputs(",\n\"blocks\":[", annotation->page.out);
    for (uint32_t id = 0; id < listing->blocks.count; id++)
        if (annotation_keeps(annotation, listing->block_weights[id], listing->weight))
            put_element(annotation->page.out, new_block(listing, id), &count);
    fputc(']', annotation->page.out);
}

static void put_listing(const struct annotation *annotation, const struct listing *listing,
                        size_t number) {
    const struct copy *copy = listing->copy;
    const struct body *body = &listing->body;
    json_t *object = json_pack(
        "{ss so sb so so so sI ss?}", "tier", profile_tier_names[copy->tier], "variant",
        message_text(copy->variant), "osr", copy->osr, "pid",
        copy->kind == COPY_GENERATED ? json_integer(copy->process->pid) : json_null(),
        "inlined_into",
        copy->host == copy->function ? json_null() : new_name(annotation, copy->host), "address",
        new_address(body->absence ? copy->address : body->code.address), "size",
        (json_int_t)body->code.size, "no_instructions", absence_names[body->absence]);

    put_open(annotation->page.out,
             with_weight(object, listing->weight, (struct weight){annotation->tally->cpu_ns}),
             !number);
    put_sources(annotation, listing);
    put_lines(annotation, listing);
    put_instructions(annotation, listing);
    if (annotation->blocks)
        put_blocks(annotation, listing);
    fputc('}', annotation->page.out);
}

static json_t *new_function(const struct annotation *annotation, const struct chosen *function) {
    const struct entry *entry = entries_get(annotation->tally->loci.entries, function->function);
    g_autofree char *full_name = entry_full_name(entry);

    return json_pack("{so ss so sI sI so sI}", "name", new_name(annotation, function->function),
                     "full_name", full_name, "script", message_text(entry->script), "line",
                     (json_int_t)entry->line, "column", (json_int_t)entry->column, "module",
                     message_text(entry->module), "self_ns", (json_int_t)function->weight.self_ns);
}

void annotation_json(const struct annotation *annotation) {
    const struct tally *tally = annotation->tally;
    FILE *out = annotation->page.out;
    json_auto_t *header =
        json_pack("{si ss sI sI}", "version", SCHEMA_VERSION, "covered", annotation->page.covered,
                  "samples", (json_int_t)tally->samples, "cpu_ns", (json_int_t)tally->cpu_ns);

    fputc('{', out);
    json_dumpf(header, out, DUMP_FLAGS | JSON_EMBED);
    fputs(",\n\"functions\":[", out);
    for (guint i = 0; i < annotation->choice->len; i++) {
        const struct chosen *function = annotation->choice->pdata[i];

        put_open(out, new_function(annotation, function), !i);
        fputs(",\n\"listings\":[", out);
        fprintf(out, "],\"hidden_listings\":%zu}",
                annotation_visit(annotation, function, put_listing));
    }
    fputc(']', out);
    if (annotation->ranking)
        ranking_json(annotation);
    fputs("}\n", out);
}
