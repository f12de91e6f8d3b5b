#include "client/annotate/callees.h"

/* Patterns for what does not return. The code after such a call belongs to some other path. */
static const char *const final_names[] = {
    "abort",
    "exit",
    "_exit",
    "*longjmp*",
    "__assert*_fail",
    "__*_chk_fail",
    "_Unwind_Resume",
    "__cxa_throw",
    "__cxa_rethrow",
    "std::__throw_*",
    "std::terminate",
    "core::panicking::*",
    "runtime.panic*",
    "runtime.goPanic*",
    "runtime.gopanic",
    "runtime.throw",
    "Builtins_Abort",
    "Builtins_DeoptimizationEntry*",
    "UncommonTrapBlob",
    "DeoptimizationBlob",
};

static bool never_returns(const char *name) {
    g_autofree char *bare = g_strndup(name, strcspn(name, "@"));

    for (size_t i = 0; i < G_N_ELEMENTS(final_names); i++)
        if (g_pattern_match_simple(final_names[i], bare))
            return true;
    return false;
}

static char *name_of(const struct listing *listing, const struct instruction *instruction) {
    const struct body *body = &listing->body;
    uint64_t address = instruction->target ?: instruction->mention;

    if (address == body->code.address && instruction->flow == FLOW_CALL)
        return g_strdup(entries_name(body->tally->loci.entries, listing->copy->host));
    if (!address || address - body->code.address < body->code.size)
        return NULL;
    return body->name(body, address);
}

static char *join_callees(struct entries *entries, const struct spot *spot) {
    GString *names = g_string_new(NULL);

    for (size_t i = 0; i < spot->n_callees; i++)
        g_string_append_printf(names, "%s%s", i ? ", " : "",
                               i < TALLY_CALLEES_MAX ? entries_name(entries, spot->callees[i])
                                                     : "…");
    return g_string_free(names, false);
}

/* V8 ends a function with a call through its own table for each way to be deoptimized. */
static void mark_exits(struct listing *listing) {
    struct instruction *all = listing->disassembly.instructions;
    uint32_t end = listing->disassembly.n_instructions;

    if (!g_str_has_prefix(listing->copy->process->runtime, "V8") ||
        listing->copy->tier != PROFILE_TIER_OPTIMIZED)
        return;
    while (end && all[end - 1].flow != FLOW_CALL)
        end--;
    for (; end && all[end - 1].flow == FLOW_CALL && !all[end - 1].target; end--) {
        all[end - 1].is_final = true;
        listing->rows[end - 1].name = g_strdup("deoptimization exit");
    }
}

void callees_name(struct listing *listing, const GPtrArray *spots) {
    struct instruction *all = listing->disassembly.instructions;

    mark_exits(listing);
    for (uint32_t i = 0; i < listing->disassembly.n_instructions; i++) {
        char **name = &listing->rows[i].name;

        *name = *name ?: name_of(listing, &all[i]);
        all[i].is_final |= all[i].flow == FLOW_CALL && *name && never_returns(*name);
    }
    for (guint i = 0; i < spots->len; i++) {
        const struct spot *spot = spots->pdata[i];
        uint32_t index = disassembly_find(&listing->disassembly, spot->at - listing->body.base);

        if (!spot->n_callees || index == DISASSEMBLY_NONE || all[index].flow != FLOW_CALL ||
            listing->rows[index].name)
            continue;
        listing->rows[index].name = join_callees(listing->body.tally->loci.entries, spot);
        listing->rows[index].is_sampled = true;
    }
}
