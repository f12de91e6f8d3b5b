#include "client/native/unit.h"

#include <dwarf.h>

#include "lib/base/bisect.h"
#include "lib/base/order.h"

#define NESTING_MAX 512
#define ORIGIN_HOPS_MAX 16
/* Linkers move the descriptions of code that they discard to address 0 or 1. */
#define DISCARDED_MAX 1

/* An entry with code: a unit, a function or an inlined call. */
struct node {
    Dwarf_Die entry;
    const struct node *caller; /* of an inlined call */
    size_t depth;              /* how many callers it has */
    GArray *ranges;            /* of a unit's functions or a function's calls, once they are read */
    uint64_t discarded_end;    /* of a unit: how far discarded code seems to reach */
};

struct range {
    uint64_t start, end;
    uint64_t reach; /* the highest end of this and all earlier ones */
    struct node *node;
};

struct units {
    GArray *ranges;     /* of the units themselves, since clang writes no .debug_aranges */
    GHashTable *copies; /* from an origin's place in memory to a list of addresses */
};

static GArray *new_ranges(void) {
    return g_array_new(false, false, sizeof(struct range));
}

/* Returns NULL if it has no code. */
static struct node *add_node(struct node *holder, Dwarf_Die *entry) {
    struct node *node = NULL;
    Dwarf_Addr base, start, end;

    for (ptrdiff_t at = 0; (at = dwarf_ranges(entry, at, &base, &start, &end)) > 0;) {
        if (start <= DISCARDED_MAX)
            holder->discarded_end = MAX(holder->discarded_end, end);
        if (start <= DISCARDED_MAX || start >= end)
            continue;
        node = node ?: g_memdup2(&(struct node){*entry}, sizeof(*node));
        g_array_append_vals(holder->ranges, &(struct range){start, end, 0, node}, 1);
    }
    return node;
}

static int compare_ranges(const void *left, const void *right) {
    const struct range *a = left, *b = right;

    return ascending(a->start, b->start);
}

static void sort_ranges(GArray *ranges) {
    struct range *all = (void *)ranges->data;

    g_array_sort(ranges, compare_ranges);
    for (size_t i = 0; i < ranges->len; i++)
        all[i].reach = MAX(all[i].end, i ? all[i - 1].reach : 0);
}

/* The deepest that holds the address. Of equals it is the first, whose copy a linker keeps. */
static struct node *find_node(const GArray *ranges, uint64_t address) {
    const struct range *all = (void *)ranges->data, *best = NULL;
    size_t low = bisect(ranges->len, i, all[i].start <= address);

    while (low-- && all[low].reach > address)
        if (address < all[low].end &&
            (!best || all[low].node->depth > best->node->depth ||
             (all[low].node->depth == best->node->depth && all[low].start == best->start)))
            best = &all[low];
    return best ? best->node : NULL;
}

struct units *units_new(Dwarf *dwarf) {
    struct node all = {.ranges = new_ranges()};
    Dwarf_Die entry;

    /* Asked for a split unit's entry, libdw would open whatever path the skeleton gives. */
    for (Dwarf_CU *unit = NULL; dwarf_get_units(dwarf, unit, &unit, NULL, NULL, &entry, NULL) == 0;)
        if (entry.addr)
            add_node(&all, &entry);
    sort_ranges(all.ranges);
    return g_memdup2(&(struct units){all.ranges, g_hash_table_new(NULL, NULL)},
                     sizeof(struct units));
}

void units_list_extents(const struct units *units, GArray *extents, size_t most) {
    struct extent *last = NULL;

    for (guint i = 0; i < units->ranges->len; i++) {
        const struct range *range = &g_array_index(units->ranges, struct range, i);

        if (!last || (range->start > last->end && extents->len < most)) {
            g_array_append_vals(extents, &(struct extent){range->start}, 1);
            last = &g_array_index(extents, struct extent, extents->len - 1);
        }
        last->end = range->reach;
    }
}

Dwarf_Die units_origin(Dwarf_Die *entry) {
    Dwarf_Die origin = *entry, next;
    Dwarf_Attribute link;

    for (int i = 0; i < ORIGIN_HOPS_MAX; i++) {
        if (!dwarf_formref_die(dwarf_attr(&origin, DW_AT_abstract_origin, &link)
                                   ?: dwarf_attr(&origin, DW_AT_specification, &link),
                               &next))
            break;
        origin = next;
    }
    return origin;
}

const GSList *units_copies_of(const struct units *units, const Dwarf_Die *origin) {
    return g_hash_table_lookup(units->copies, origin->addr);
}

static void add_function(struct units *units, struct node *unit, Dwarf_Die *entry) {
    size_t first = unit->ranges->len;

    if (!add_node(unit, entry))
        return;

    Dwarf_Die origin = units_origin(entry);
    GSList *copies = g_hash_table_lookup(units->copies, origin.addr);
    uint64_t start = g_array_index(unit->ranges, struct range, first).start;
    g_hash_table_insert(units->copies, origin.addr,
                        g_slist_prepend(copies, GSIZE_TO_POINTER(start)));
}

static bool may_hold_functions(int tag) {
    return tag == DW_TAG_subprogram || tag == DW_TAG_namespace || tag == DW_TAG_module ||
           tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_lexical_block;
}

// NOLINTNEXTLINE(misc-no-recursion): NESTING_MAX bounds it.
static void read_functions(struct units *units, struct node *unit, Dwarf_Die *parent, int nesting) {
    Dwarf_Die entry;

    for (int done = dwarf_child(parent, &entry); !done; done = dwarf_siblingof(&entry, &entry)) {
        int tag = dwarf_tag(&entry);

        if (tag == DW_TAG_subprogram && dwarf_hasattr(&entry, DW_AT_declaration))
            continue;
        if (tag == DW_TAG_subprogram)
            add_function(units, unit, &entry);
        if (may_hold_functions(tag) && nesting < NESTING_MAX)
            read_functions(units, unit, &entry, nesting + 1);
    }
}

// NOLINTNEXTLINE(misc-no-recursion): NESTING_MAX bounds it.
static void read_calls(struct node *function, const struct node *caller, Dwarf_Die *parent,
                       int nesting) {
    Dwarf_Die entry;

    for (int done = dwarf_child(parent, &entry); !done && nesting < NESTING_MAX;
         done = dwarf_siblingof(&entry, &entry)) {
        int tag = dwarf_tag(&entry);
        struct node *call = tag == DW_TAG_inlined_subroutine ? add_node(function, &entry) : NULL;

        if (call) {
            call->caller = caller;
            call->depth = caller->depth + 1;
        }
        if (call || tag == DW_TAG_lexical_block)
            read_calls(function, call ?: caller, &entry, nesting + 1);
    }
}

static void find_entries(struct node *function, uint64_t address, struct finding *finding) {
    if (!function->ranges) {
        function->ranges = new_ranges();
        read_calls(function, function, &function->entry, 0);
        sort_ranges(function->ranges);
    }

    const struct node *node = find_node(function->ranges, address) ?: function;
    finding->depth = MIN(node->depth + 1, NATIVE_DEPTH_MAX);
    for (; node; node = node->caller)
        if (node->depth < NATIVE_DEPTH_MAX)
            finding->entries[node->depth] = node->entry;
}

bool units_find(struct units *units, uint64_t address, struct finding *finding) {
    struct node *unit = find_node(units->ranges, address);

    if (!unit)
        return false;
    if (!unit->ranges) {
        unit->ranges = new_ranges();
        read_functions(units, unit, &unit->entry, 0);
        sort_ranges(unit->ranges);
    }

    struct node *function = find_node(unit->ranges, address);
    finding->unit = &unit->entry;
    finding->depth = 0;
    if (function)
        find_entries(function, address, finding);
    /* libdw sorts the lines of discarded code in among those that it overlaps. */
    finding->has_line = address >= unit->discarded_end;
    return true;
}
