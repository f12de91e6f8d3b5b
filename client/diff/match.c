#include "client/diff/match.h"

#include "client/diff/member.h"

#define STRING_CHUNK_BYTES (64 << 10)

const char *const diff_match_names[DIFF_MATCH_COUNT] = {
    [DIFF_SAME] = "same", [DIFF_MOVED] = "moved",   [DIFF_NEW] = "new",
    [DIFF_GONE] = "gone", [DIFF_UNSURE] = "unsure",
};

/* The parts of a name that differ from one build or run to the next. */
static const char generated[] =
    "[/.+]0x[0-9a-f]{6,}"                                           /* a JVM's hidden class */
    "|\\$\\$Lambda\\K\\$\\d+(/\\d+\\b)?"                            /* its class for a lambda */
    "|lambda\\$\\w+\\$\\K\\d+"                                      /* javac's method for one */
    "|(\\$Proxy|jdk\\.proxy|Generated\\w+Accessor)\\K\\d+"          /* reflection */
    "|\\.(constprop|isra|part|lto_priv|llvm|__uniq|cold)\\.\\K\\d+" /* a compiler's clone */
    "|17h\\K[0-9a-f]{16}(?=E)";                                     /* Rust's hash */

struct matcher {
    struct entries *entries;
    GRegex *generated;
    GStringChunk *strings;
    GArray *members;
};

/* Pids and hosts say nothing of what a process or a thread does. */
static uint32_t generalize(struct entries *entries, uint32_t id) {
    const struct entry *entry = entries_get(entries, id);

    if (entry->kind != ENTRY_PROCESS && entry->kind != ENTRY_THREAD)
        return id;
    return entries_add(entries, &(struct entry){.kind = entry->kind, .name = entry->name});
}

static const char *steady_name(const struct matcher *matcher, const struct entry *entry) {
    bool is_code = entry->kind == ENTRY_FUNCTION || entry->kind == ENTRY_CLASS;
    g_autofree char *steady =
        is_code ? g_regex_replace_literal(matcher->generated, entry->name, -1, 0, "", 0, NULL)
                : NULL;
    g_autofree char *name = g_strjoin(" ", entry_kind_names[entry->kind], entry->reason,
                                      entry->kind == ENTRY_MODULE ? "" : steady ?: entry->name, NULL);

    return g_string_chunk_insert_const(matcher->strings, name);
}

static void add_members(struct matcher *matcher, uint32_t id, const struct diff_sums *total) {
    const struct entry *entry = entries_get(matcher->entries, id);
    struct member member = {
        .entry = id,
        .file = entry->kind == ENTRY_MODULE ? entry->name
                : *entry->script            ? entry->script
                                            : entry->module,
        .line = entry->line,
        .column = entry->column,
        /* CPython writes <lambda> and <genexpr>. */
        .anonymous =
            entry->kind == ENTRY_FUNCTION && entry->line &&
            (!*entry->name || g_str_has_suffix(entry->name, ">") || strstr(entry->name, "lambda$")),
    };

    for (member.side = 0; member.side < DIFF_SIDES; member.side++) {
        if (total->of[member.side].weight) {
            member.name = member.name ?: steady_name(matcher, entry);
            g_array_append_val(matcher->members, member);
        }
    }
}

/* A program that is most of its side is the other side's such program, whatever their names. */
static void pair_main_processes(const struct matcher *matcher, const struct diff_sums *totals) {
    struct member *largest[DIFF_SIDES] = {NULL};
    uint64_t most[DIFF_SIDES] = {0}, all[DIFF_SIDES] = {0};

    for (guint i = 0; i < matcher->members->len; i++) {
        struct member *member = &g_array_index(matcher->members, struct member, i);
        uint64_t weight = totals[member->entry].of[member->side].weight;

        if (entries_get(matcher->entries, member->entry)->kind != ENTRY_PROCESS)
            continue;
        all[member->side] += weight;
        if (weight > most[member->side]) {
            most[member->side] = weight;
            largest[member->side] = member;
        }
    }
    for (int side = 0; side < DIFF_SIDES; side++)
        if (!largest[side] || largest[side]->partner || most[side] <= all[side] / 2)
            return;
    for (int side = 0; side < DIFF_SIDES; side++)
        largest[side]->partner = largest[!side];
}

static enum diff_match match_of(const struct member *member) {
    if (member->partner)
        return member->partner->entry == member->entry ? DIFF_SAME : DIFF_MOVED;
    if (member->unsure)
        return DIFF_UNSURE;
    return member->side == DIFF_CURRENT ? DIFF_NEW : DIFF_GONE;
}

static struct matching list_owners(const struct matcher *matcher) {
    struct matching matching = {g_array_new(false, false, sizeof(struct diff_owner))};

    for (int side = 0; side < DIFF_SIDES; side++)
        matching.owner_of[side] = g_new0(uint32_t, entries_count(matcher->entries));
    for (guint i = 0; i < matcher->members->len; i++) {
        const struct member *member = &g_array_index(matcher->members, struct member, i);
        const struct member *other = member->partner ?: member;
        struct diff_owner owner = {member->entry, other->entry, match_of(member), member->by_place};

        if (member->partner && member->side == DIFF_BASELINE)
            continue;
        matching.owner_of[member->side][member->entry] = matching.owners->len;
        matching.owner_of[other->side][other->entry] = matching.owners->len;
        g_array_append_val(matching.owners, owner);
    }
    return matching;
}

struct matching matching_find(struct entries *entries, const struct diff_sums *totals,
                              uint32_t n_entries) {
    g_autoptr(GRegex) regex = g_regex_new(generated, G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, NULL);
    g_autoptr(GStringChunk) strings = g_string_chunk_new(STRING_CHUNK_BYTES);
    g_autoptr(GArray) members = g_array_new(false, false, sizeof(struct member));
    struct matcher matcher = {entries, regex, strings, members};
    g_autofree uint32_t *general = g_new(uint32_t, n_entries);

    for (uint32_t id = 0; id < n_entries; id++)
        general[id] = generalize(entries, id);

    g_autofree struct diff_sums *sums = g_new0(struct diff_sums, entries_count(entries));
    for (uint32_t id = 0; id < n_entries; id++)
        diff_sums_add(&sums[general[id]], &totals[id]);
    for (uint32_t id = 0; id < entries_count(entries); id++)
        add_members(&matcher, id, &sums[id]);
    members_follow_files((void *)members->data, members->len);
    members_pair((void *)members->data, members->len);
    pair_main_processes(&matcher, sums);

    struct matching matching = list_owners(&matcher);
    for (int side = 0; side < DIFF_SIDES; side++)
        for (uint32_t id = 0; id < n_entries; id++)
            matching.owner_of[side][id] = matching.owner_of[side][general[id]];
    return matching;
}

void matching_clear(struct matching *matching) {
    g_clear_pointer(&matching->owners, g_array_unref);
    for (int side = 0; side < DIFF_SIDES; side++)
        g_clear_pointer(&matching->owner_of[side], g_free);
}
