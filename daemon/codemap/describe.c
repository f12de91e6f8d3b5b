#include "daemon/codemap/describe.h"

#include "daemon/codemap/codemap.h"
#include "lib/base/bisect.h"

struct describer describe_at(const struct code *code, uint64_t offset) {
    size_t n_before = bisect(code->n_lines, i, code->lines[i].offset <= offset);

    if (!n_before)
        return (struct describer){code};

    const struct code_line *line = &code->lines[n_before - 1];
    return (struct describer){code, line->inlinee, line->line, line->column};
}

void describe_outwards(struct describer *at) {
    const struct code_inlinee *inlinee = &at->code->inlinees[at->inlinee - 1];

    at->inlinee = inlinee->parent;
    at->line = inlinee->call_line;
    at->column = inlinee->call_column;
}

void describe_frame(const struct describer *at, struct profile_owner *owner,
                    struct profile_frame *frame) {
    const struct code *code = at->code;
    const struct code_owner *from =
        at->inlinee ? &code->inlinees[at->inlinee - 1].owner : &code->owner;

    *owner = (struct profile_owner){from->name ?: "", from->script ?: "", from->line,
                                    from->column,     CODEMAP_MODULE,     ""};
    frame->line = at->line;
    frame->column = at->column;
    frame->tier = code->tier;
    frame->variant = code->variant ?: "";
    frame->osr = code->osr;
}

char *describe_ambiguous(const struct code *code, const char *rival, struct profile_owner *owner,
                         struct profile_frame *frame) {
    char *name = g_strdup_printf("[ambiguous: %s or %s]", rival, code->owner.name ?: "(anonymous)");

    *owner = (struct profile_owner){name, "", .module = CODEMAP_MODULE, .build_id = ""};
    frame->tier = PROFILE_TIER_JIT;
    frame->variant = "";
    frame->unnamed = PROFILE_UNNAMED_AMBIGUOUS;
    return name;
}
