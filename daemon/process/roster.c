#include "daemon/process/roster.h"

#include "daemon/engine/quota.h"
#include "daemon/process/owner.h"
#include "daemon/runtime/runtime.h"
#include "lib/base/clock.h"

#define ENTRIES_MAX 16384
#define ENTRIES_PER_REPLY 8 /* so that a reply fits in the socket, however long its paths are */

struct entry {
    uint64_t born; /* the key */
    uint64_t ended;
    pid_t pid;
    const struct runtime *runtime;
    char *exe;
    char *dump;
    struct charge charge;
};

struct roster {
    uid_t uid;
    uint64_t outer; /* the one that its root was on before */
    GHashTable *entries;
    uint64_t dropped;
};

static GHashTable *rosters;

static void free_entry(void *data) {
    g_autofree struct entry *entry = data;

    g_free(entry->exe);
    g_free(entry->dump);
    quota_refund(&entry->charge);
}

static void free_roster(void *data) {
    g_autofree struct roster *roster = data;

    g_hash_table_unref(roster->entries);
}

static struct roster *find(uint64_t id) {
    return id && rosters ? g_hash_table_lookup(rosters, (void *)id) : NULL;
}

void roster_start(uint64_t id, uid_t uid, struct process *root) {
    struct roster *roster = g_new(struct roster, 1);

    *roster = (struct roster){uid, root->roster,
                              g_hash_table_new_full(g_int64_hash, g_int64_equal, NULL, free_entry)};
    rosters = rosters ?: g_hash_table_new_full(NULL, NULL, NULL, free_roster);
    g_hash_table_insert(rosters, (void *)id, roster);
    root->roster = id;
}

void roster_end(uint64_t id) {
    if (find(id))
        g_hash_table_remove(rosters, (void *)id);
}

static void enter(struct roster *roster, const struct process *process, const char *dump) {
    struct entry *entry = g_hash_table_lookup(roster->entries, &process->born);

    if (!entry && g_hash_table_size(roster->entries) == ENTRIES_MAX) {
        roster->dropped++;
        return;
    }
    if (!entry) {
        entry = g_new(struct entry, 1);
        *entry = (struct entry){process->born,
                                process->ended,
                                process->target.pid,
                                process->runtime,
                                g_strdup(process->exe ?: ""),
                                g_strdup("")};
        g_hash_table_insert(roster->entries, &entry->born, entry);
    }
    if (dump && !*entry->dump) {
        g_free(entry->dump);
        entry->dump = g_strdup(dump);
    }
    if (!quota_set(&entry->charge, roster->uid, QUOTA_CODE_BYTES,
                   sizeof(*entry) + strlen(entry->exe) + strlen(entry->dump))) {
        g_hash_table_remove(roster->entries, &process->born);
        roster->dropped++;
    }
}

static bool is_generated(const struct procfs_mapping *mapped) {
    return (!mapped->inode && *mapped->path != '[') || g_str_has_suffix(mapped->path, " (deleted)");
}

/* A command may run a setuid program, whose files are not its user's business. */
static bool may_list(const struct roster *roster, const struct process *process) {
    uid_t owner;

    return roster->uid == 0 || !owner_now(process, &owner) || quota_payer(owner) == roster->uid;
}

void roster_note(const struct process *process, const struct procfs_mapping *mapped) {
    for (struct roster *roster = find(process->roster); roster; roster = find(roster->outer)) {
        struct entry *entry = g_hash_table_lookup(roster->entries, &process->born);

        if (entry) {
            entry->runtime = process->runtime;
            entry->ended = process->ended;
        }

        bool is_dump = mapped && request_may_be_dump(mapped->path);
        if ((is_dump || (mapped && !entry && is_generated(mapped))) && may_list(roster, process))
            enter(roster, process, is_dump ? mapped->path : NULL);
    }
}

static json_t *describe(const struct entry *entry) {
    g_autofree char *exe = g_uri_escape_string(entry->exe, "/", false);
    g_autofree char *dump = g_uri_escape_string(entry->dump, "/", false);
    uint64_t born = entry->born + clock_wall_offset();
    uint64_t ended = entry->ended == CLOCK_NEVER ? INT64_MAX : entry->ended + clock_wall_offset();

    return json_pack("{si sI sI ss ss ss}", "pid", entry->pid, "born_ns", (json_int_t)born,
                     "ended_ns", (json_int_t)ended, "runtime",
                     entry->runtime ? entry->runtime->name : "", "exe", exe, "dump", dump);
}

json_t *roster_take(uint64_t id) {
    struct roster *roster = find(id);
    json_t *processes = json_array();
    GHashTableIter iterator;
    void *entry;

    if (roster)
        g_hash_table_iter_init(&iterator, roster->entries);
    while (roster && json_array_size(processes) < ENTRIES_PER_REPLY &&
           g_hash_table_iter_next(&iterator, NULL, &entry)) {
        json_array_append_new(processes, describe(entry));
        g_hash_table_iter_remove(&iterator);
    }
    return json_pack("{so sI}", "processes", processes, "dropped",
                     (json_int_t)(roster ? roster->dropped : 0));
}
