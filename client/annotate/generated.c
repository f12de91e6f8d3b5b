/* The body of a compiled version, from the code that its profile holds. */
#include "client/annotate/body.h"

/* How far into a function another entry point may lie, for a call that has checked its receiver. */
#define ENTRY_REACH 256

static const struct locus *locus_in(const struct body *body, uint32_t inlinee, uint32_t line,
                                    uint32_t column) {
    const struct compiled *code = body->own;
    const struct compiled_inlinee *call = inlinee ? &code->inlinees[inlinee - 1] : NULL;

    return loci_add_frame(&body->tally->loci,
                          call ? locus_in(body, call->parent, call->call_line, call->call_column)
                               : NULL,
                          body->copy->process, compiled_owner(code, inlinee),
                          &(struct profile_frame){.line = line, .column = column});
}

static const struct locus *locate(const struct body *body, uint32_t offset) {
    struct compiled_line line = compiled_line_at(body->own, offset);

    return locus_in(body, line.inlinee, line.line, line.column);
}

/* Addresses are reused, so one that has been several functions' gets no name. */
static char *sampled_name(const struct body *body, uint64_t address) {
    struct tally *tally = body->tally;
    const struct start *found = NULL;

    for (uint64_t past = 0; past < ENTRY_REACH; past++) {
        const struct start *start = tally_find_start(tally, body->copy->process, address - past);
        const struct compiled *code =
            start ? compilations_find(tally->compilations, start->version) : NULL;

        if (!start || past >= (code ? code->size : 1))
            continue;
        if (start->reused || (found && found->function != start->function))
            return NULL;
        found = found ?: start;
    }
    return found ? body_name(entries_get(tally->loci.entries, found->function)->name,
                             address - found->address)
                 : NULL;
}

static char *name_target(const struct body *body, uint64_t address) {
    const char *recorded = compiled_target_name(body->own, address);

    return recorded ? body_name(recorded, 0) : sampled_name(body, address);
}

struct body body_of_generated(struct tally *tally, const struct copy *copy) {
    const struct compiled *code = compilations_find(tally->compilations, copy->version);

    if (!code || code->machine != arch_machine)
        return (struct body){code ? ABSENCE_OTHER_MACHINE : ABSENCE_NOT_KEPT};
    return (struct body){
        .code = {code->bytes, code->size, code->address},
        .lacks_table = !code->n_lines,
        .locate = locate,
        .name = name_target,
        .tally = tally,
        .copy = copy,
        .own = code,
    };
}
