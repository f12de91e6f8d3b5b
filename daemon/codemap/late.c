#include "daemon/codemap/late.h"

#include "daemon/codemap/describe.h"
#include "daemon/engine/counters.h"
#include "lib/base/order.h"

/* For one process, which must not use up its user's quota. */
#define WATCHED_MAX 40000

struct watched {
    uint64_t address;
    uint64_t serial;
    uint32_t frame;
    bool named;
    GSList *waiting; /* of struct new_name, latest first */
};

struct new_name {
    uint64_t since;
    struct version version; /* with a count of its code */
    char *rival;            /* if it is ambiguous */
};

static int compare_watched(const void *left, const void *right, void *unused) {
    const struct watched *a = left;
    const struct watched *b = right;

    return ascending(a->address, b->address) ?: ascending(a->serial, b->serial) ?: ascending(a->frame, b->frame);
}

static void free_name(void *data) {
    struct new_name *name = data;

    code_unref(name->version.code);
    g_clear_pointer(&name->rival, code_string_release);
    g_free(name);
}

static void free_watched(void *data) {
    g_slist_free_full(((struct watched *)data)->waiting, free_name);
    g_free(data);
}

void late_clear(struct late *late) {
    g_clear_pointer(&late->frames, g_tree_unref);
    g_clear_pointer(&late->renamed, g_ptr_array_unref);
    quota_refund(&late->charge);
}

void late_advance(struct late *late, uint64_t serial, uint64_t time) {
    if (late->serial && late->serial != serial)
        late->switched = late->resolved;
    late->serial = serial;
    late->resolved = MAX(late->resolved, time);
}

/* Stops watching the frames of earlier segments: all of them, or only those with a name. */
static bool forget_earlier(struct late *late, bool unnamed_too) {
    g_autoptr(GPtrArray) earlier = g_ptr_array_new();

    for (GTreeNode *node = g_tree_node_first(late->frames); node; node = g_tree_node_next(node)) {
        struct watched *watched = g_tree_node_key(node);

        if (watched->serial != late->serial && !watched->waiting && (watched->named || unnamed_too))
            g_ptr_array_add(earlier, watched);
    }
    for (guint i = 0; i < earlier->len; i++)
        g_tree_remove(late->frames, earlier->pdata[i]);
    quota_set(&late->charge, 0, QUOTA_LATE_FRAMES, late->charge.amount - earlier->len);
    return earlier->len;
}

void late_watch(struct late *late, uint64_t address, uint32_t frame, bool named, uid_t uid) {
    struct watched watched = {address, late->serial, frame, named};

    if (!late->frames) {
        late->frames = g_tree_new_full(compare_watched, NULL, free_watched, NULL);
        late->renamed = g_ptr_array_new();
    }
    if (g_tree_lookup_node(late->frames, &watched))
        return;
    if (late->charge.amount < WATCHED_MAX &&
        quota_set(&late->charge, uid, QUOTA_LATE_FRAMES, late->charge.amount + 1)) {
        g_tree_insert(late->frames, g_memdup2(&watched, sizeof(watched)), NULL);
        return;
    }

    counters.events[EVENT_LATE_FRAMES_OVER_LIMIT]++;
    if (late->made_room_in != late->serial && !late_is_empty(late))
        forget_earlier(late, true);
    late->made_room_in = late->serial;
}

bool late_settle(struct late *late, uint64_t time) {
    if (late_is_empty(late) || !late->switched || time < late->switched)
        return false;
    late->switched = 0;
    return forget_earlier(late, false);
}

static void rename_from(struct late *late, struct watched *watched, const struct version *version,
                        uint64_t since, char *rival) {
    struct new_name name = {since, *version, rival ? g_ref_string_acquire(rival) : NULL};

    code_ref(version->code);
    if (!watched->waiting)
        g_ptr_array_add(late->renamed, watched);
    while (watched->waiting && ((struct new_name *)watched->waiting->data)->since >= since) {
        free_name(watched->waiting->data);
        watched->waiting = g_slist_delete_link(watched->waiting, watched->waiting);
        late->n_waiting--;
    }
    watched->waiting = g_slist_prepend(watched->waiting, g_memdup2(&name, sizeof(name)));
    late->n_waiting++;
}

void late_load(struct late *late, const struct region *region, uint64_t since,
               struct version version) {
    const struct watched first = {region->span.start};

    if (late_is_empty(late) || since > late->resolved)
        return;

    for (GTreeNode *node = g_tree_lower_bound(late->frames, &first); node;
         node = g_tree_node_next(node)) {
        struct watched *watched = g_tree_node_key(node);
        bool doubtful = region_is_ambiguous(region, since);

        if (watched->address >= region->span.end)
            break;
        if (watched->named && region->layer == CODE_LAYER_PERF_MAP)
            continue;
        watched->named |= region->layer != CODE_LAYER_PERF_MAP;
        rename_from(late, watched, &version, since, doubtful ? region->rival : NULL);
        if (doubtful && region->arrived <= late->resolved)
            rename_from(late, watched, &version, region->arrived, NULL);
    }
}

static int by_serial(const void *left, const void *right) {
    return ascending((*(struct watched *const *)left)->serial,
                     (*(struct watched *const *)right)->serial);
}

static void describe_renames(const struct watched *watched, uint64_t until, GArray *renames,
                             GPtrArray *strings) {
    for (const GSList *link = watched->waiting; link; link = link->next) {
        const struct new_name *name = link->data;
        struct profile_rename rename = {watched->frame, name->since, until};
        uint64_t offset = watched->address - name->version.start;
        struct describer at = describe_at(name->version.code, offset);

        while (at.inlinee)
            describe_outwards(&at);
        if (name->rival)
            g_ptr_array_add(strings, describe_ambiguous(name->version.code, name->rival,
                                                        &rename.owner, &rename.as));
        else
            describe_frame(&at, &rename.owner, &rename.as);
        rename.as.version = name->rival ? 0 : name->version.id;
        rename.as.offset = name->rival ? 0 : (uint32_t)offset;
        g_array_append_val(renames, rename);
        until = name->since - 1;
    }
}

void late_flush(struct late *late, struct store *store,
                void (*named)(void *context, uint64_t serial, const struct version *version),
                void *context) {
    if (!late->n_waiting)
        return;

    g_autoptr(GArray) renames = g_array_new(FALSE, FALSE, sizeof(struct profile_rename));
    g_autoptr(GPtrArray) strings = g_ptr_array_new_with_free_func(g_free);
    struct watched **renamed = (struct watched **)late->renamed->pdata;
    guint count = late->renamed->len;

    g_ptr_array_sort(late->renamed, by_serial);
    for (guint i = 0; i < count; i++) {
        describe_renames(renamed[i], late->resolved, renames, strings);
        if (i + 1 < count && renamed[i + 1]->serial == renamed[i]->serial)
            continue;
        if (store_rename(store, renamed[i]->serial, (void *)renames->data, renames->len) == 0)
            counters.events[EVENT_LATE_NAMES] += renames->len;
        g_array_set_size(renames, 0);
    }
    for (guint i = 0; i < count; i++) {
        const struct new_name *latest = renamed[i]->waiting->data;

        if (!latest->rival)
            named(context, renamed[i]->serial, &latest->version);
        g_slist_free_full(g_steal_pointer(&renamed[i]->waiting), free_name);
    }
    g_ptr_array_set_size(late->renamed, 0);
    late->n_waiting = 0;
}
