#include "client/annotate/callees.h"

/* What does not return. The code after such a call belongs to some other path. */
#define FINAL_NAMES                                                                                \
    "^(abort|_?exit|[^@]*longjmp[^@]*|__assert[^@]*_fail|__[^@]*_chk_fail|_Unwind_Resume"          \
    "|__cxa_(re)?throw|std::(__throw_.*|terminate)|core::panicking::.*"                            \
    "|runtime\\.((panic|goPanic).*|gopanic|throw)|Builtins_(Abort|DeoptimizationEntry.*)"          \
    "|(UncommonTrap|Deoptimization)Blob)(@|$)"

static bool never_returns(const char *name) {
    static GRegex *pattern;

    pattern = pattern ?: g_regex_new(FINAL_NAMES, G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);
    return g_regex_match(pattern, name, 0, NULL);
}

/* `known` has the names of the addresses so far, since many instructions share one. */
static char *name_of(const struct listing *listing, GHashTable *known,
                     const struct instruction *instruction) {
    const struct body *body = &listing->body;
    uint64_t address = instruction->target ?: instruction->mention;

    if (address == body->code.address && instruction->flow == FLOW_CALL)
        return g_strdup(entries_name(body->tally->loci.entries, listing->copy->host));
    if (!address || address - body->code.address < body->code.size)
        return NULL;
    if (!g_hash_table_contains(known, GSIZE_TO_POINTER(address)))
        g_hash_table_insert(known, GSIZE_TO_POINTER(address), body->name(body, address));
    return g_strdup(g_hash_table_lookup(known, GSIZE_TO_POINTER(address)));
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
    g_autoptr(GHashTable) known = g_hash_table_new_full(NULL, NULL, NULL, g_free);

    mark_exits(listing);
    for (uint32_t i = 0; i < listing->disassembly.n_instructions; i++) {
        char **name = &listing->rows[i].name;

        *name = *name ?: name_of(listing, known, &all[i]);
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
