#include "client/query/tree.h"

/* A process this close to the threshold would show little but its name. */
#define SMALL_PROCESS_THRESHOLDS 10

/* A function's main callers: its heaviest direct ones, and near ones with much of its time. */
#define NEAR_DIRECT 3
#define NEAR_DEPTH 3
#define NEAR_DIVISOR 10

/* A node of the query's calls, and how much of its time belongs to the branch that holds it. */
struct member {
    uint64_t ns;
    uint32_t call;
    uint32_t entry;
};

/* A node of the view that waits for its turn. */
struct branch {
    uint64_t ns;
    uint32_t entry;
    uint32_t n_members;
    uint32_t depth;
    bool first;
    bool last;
};

/* Where a split keeps the branch of one entry. All zero between splits. */
struct place {
    uint32_t branch; /* an index, plus one */
    uint32_t member; /* where its next member goes, plus one; 0 if it is hidden */
};

struct walk {
    const struct calls *calls;
    const struct tree_shape *shape;
    const uint32_t *aliases;
    GArray *branches; /* a stack */
    GArray *members;  /* theirs, in the same order */
    GArray *next;     /* the members one level on from the current node */
    GArray *children; /* the branches that those form */
    struct place *places;
    uint64_t top_ns; /* the total of the current top node */
};

static bool is_small(const struct call *process, uint64_t min_ns) {
    return process->ns / SMALL_PROCESS_THRESHOLDS < min_ns;
}

/* What stands for `count` processes of the name and host that `process` has. */
static uint32_t add_crowd(struct entries *entries, const struct call *process, uint32_t count) {
    const struct entry *entry = entries_get(entries, process->site.entry);

    return entries_add(entries, &(struct entry){.kind = ENTRY_PROCESS,
                                                .name = entry->name,
                                                .processes = count,
                                                .host = entry->host});
}

static uint32_t *merge_small_processes(struct query *query, uint64_t min_ns) {
    g_autoptr(GHashTable) counts = g_hash_table_new(NULL, NULL);
    const struct call *nodes = query->calls.nodes;
    const struct call_link *links = query->calls.links;
    uint32_t *aliases = g_new(uint32_t, entries_count(query->entries));

    for (uint32_t entry = 0; entry < entries_count(query->entries); entry++)
        aliases[entry] = entry;

    for (uint32_t id = links[0].child; id; id = links[id].sibling) {
        void *crowd = GUINT_TO_POINTER(add_crowd(query->entries, &nodes[id], 0));
        uint32_t count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, crowd));

        if (is_small(&nodes[id], min_ns))
            g_hash_table_insert(counts, crowd, GUINT_TO_POINTER(count + 1));
    }
    for (uint32_t id = links[0].child; id; id = links[id].sibling) {
        void *crowd = GUINT_TO_POINTER(add_crowd(query->entries, &nodes[id], 0));
        uint32_t count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, crowd));

        if (is_small(&nodes[id], min_ns) && count > 1)
            aliases[nodes[id].site.entry] = add_crowd(query->entries, &nodes[id], count);
    }
    return aliases;
}

static void add_next(struct walk *walk, uint32_t call, uint64_t ns) {
    struct member member = {ns, call, walk->aliases[walk->calls->nodes[call].site.entry]};

    g_array_append_val(walk->next, member);
}

static void add_callees(struct walk *walk, uint32_t call) {
    const struct call *nodes = walk->calls->nodes;
    const struct call_link *links = walk->calls->links;

    /* Folding leaves nodes that no time passes through. */
    for (uint32_t child = links[call].child; child; child = links[child].sibling)
        if (nodes[child].ns)
            add_next(walk, child, nodes[child].ns);
}

static void add_innermost(struct walk *walk) {
    for (uint32_t call = 1; call < walk->calls->n_nodes; call++) {
        uint64_t self = calls_self(walk->calls, call);

        if (self)
            add_next(walk, call, self);
    }
}

static int lightest_first(const void *left, const void *right) {
    const struct branch *a = left, *b = right;

    if (a->ns != b->ns)
        return a->ns < b->ns ? -1 : 1;
    return a->entry > b->entry ? -1 : a->entry < b->entry;
}

static void group_by_entry(struct walk *walk) {
    g_array_set_size(walk->children, 0);
    for (guint i = 0; i < walk->next->len; i++) {
        const struct member *member = &g_array_index(walk->next, struct member, i);
        struct place *place = &walk->places[member->entry];

        if (!place->branch) {
            g_array_append_vals(walk->children, &(struct branch){.entry = member->entry}, 1);
            place->branch = walk->children->len;
        }
        struct branch *child = &g_array_index(walk->children, struct branch, place->branch - 1);
        child->ns += member->ns;
        child->n_members++;
    }
    g_array_sort(walk->children, lightest_first);
}

/* `rank` is 1 for the heaviest of its siblings. */
static bool is_visible(const struct walk *walk, uint64_t ns, uint32_t depth, guint rank) {
    if (depth > walk->shape->max_depth)
        return false;
    if (ns >= walk->shape->min_ns)
        return true;
    if (!walk->shape->near_callers || depth == 0 || depth > NEAR_DEPTH)
        return false;
    return ns >= walk->top_ns / NEAR_DIVISOR || (depth == 1 && rank <= NEAR_DIRECT);
}

/* Turns `next` into branches, with the heaviest on top of the stack. Returns the time it hid. */
static uint64_t split(struct walk *walk, uint32_t depth) {
    guint n_members = walk->members->len, n_branches = walk->branches->len;
    uint64_t hidden_ns = 0;

    group_by_entry(walk);
    for (guint i = 0; i < walk->children->len; i++) {
        struct branch child = g_array_index(walk->children, struct branch, i);

        if (!is_visible(walk, child.ns, depth, walk->children->len - i)) {
            hidden_ns += child.ns;
            continue;
        }
        child.depth = depth;
        child.first = i + 1 == walk->children->len;
        child.last = walk->branches->len == n_branches;
        g_array_append_val(walk->branches, child);
        walk->places[child.entry].member = n_members + 1;
        n_members += child.n_members;
    }

    g_array_set_size(walk->members, n_members);
    for (guint i = 0; i < walk->next->len; i++) {
        const struct member *member = &g_array_index(walk->next, struct member, i);
        struct place *place = &walk->places[member->entry];

        if (place->member)
            g_array_index(walk->members, struct member, place->member++ - 1) = *member;
    }
    for (guint i = 0; i < walk->children->len; i++)
        walk->places[g_array_index(walk->children, struct branch, i).entry] = (struct place){0};
    g_array_set_size(walk->next, 0);
    return hidden_ns;
}

/* Takes the branch on top of the stack, and leaves its children there. */
static struct tree_node take_branch(struct walk *walk) {
    struct branch branch = g_array_index(walk->branches, struct branch, walk->branches->len - 1);
    struct tree_node node = {branch.entry, branch.depth, branch.first, branch.last};
    guint start = walk->members->len - branch.n_members;

    for (guint i = start; i < walk->members->len; i++) {
        const struct member *member = &g_array_index(walk->members, struct member, i);
        const struct call *call = &walk->calls->nodes[member->call];

        node.recursive |= call->recursive;
        node.inlined_ns += call->site.inlined ? member->ns : 0;
        if (walk->shape->inverted) {
            times_add(&node.times, call->site.tier, member->ns, branch.depth ? 0 : member->ns);
            if (call->parent)
                add_next(walk, call->parent, member->ns);
        } else {
            times_add(&node.times, call->site.tier, member->ns,
                      calls_self(walk->calls, member->call));
            add_callees(walk, member->call);
        }
    }
    g_array_set_size(walk->members, start);
    g_array_set_size(walk->branches, walk->branches->len - 1);
    if (branch.depth == 0)
        walk->top_ns = branch.ns;
    node.hidden_ns = split(walk, branch.depth + 1);
    return node;
}

uint64_t tree_walk(struct query *query, const struct tree_shape *shape,
                   const struct tree_visitor *visitor) {
    g_autofree uint32_t *merged =
        visitor->aliases ? NULL : merge_small_processes(query, shape->min_ns);
    g_autofree struct place *places = g_new0(struct place, entries_count(query->entries));
    g_autoptr(GArray) branches = g_array_new(false, false, sizeof(struct branch));
    g_autoptr(GArray) members = g_array_new(false, false, sizeof(struct member));
    g_autoptr(GArray) next = g_array_new(false, false, sizeof(struct member));
    g_autoptr(GArray) children = g_array_new(false, false, sizeof(struct branch));
    struct walk walk = {
        .calls = &query->calls,
        .shape = shape,
        .aliases = visitor->aliases ? visitor->aliases : merged,
        .branches = branches,
        .members = members,
        .next = next,
        .children = children,
        .places = places,
    };

    if (shape->inverted)
        add_innermost(&walk);
    else
        add_callees(&walk, 0);

    uint64_t hidden_ns = split(&walk, 0);
    while (branches->len > 0) {
        struct tree_node node = take_branch(&walk);

        hidden_ns += node.hidden_ns;
        visitor->node(visitor->context, &node);
    }
    return hidden_ns;
}
