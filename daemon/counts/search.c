#include "daemon/counts/search.h"

#include <fcntl.h>
#include <stdlib.h>

#include "agents/libjitprof/ledger_layout.h"
#include "daemon/engine/job.h"
#include "daemon/monitor/cgroup.h"
#include "daemon/monitor/request.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"

#define LEDGER_PATH "/memfd:" LEDGER_MEMFD_NAME

struct suspect {
    pid_t pid;
    uint64_t time;
    struct procfs_mapping mapped; /* its inode is 0 if it has no ledger */
};

/* One job for each, since a process can make reading its mappings block. */
struct user {
    uid_t uid;
    GArray *suspects;
};

static struct {
    const char *scope;
    void (*found)(pid_t pid, uid_t uid, const struct procfs_mapping *mapped, uint64_t time);
    void (*done)(void);
    GHashTable *users;
} search;

bool search_is_ledger(const char *path) {
    return g_strcmp0(path, LEDGER_PATH) == 0 || g_strcmp0(path, LEDGER_PATH " (deleted)") == 0;
}

static void free_user(void *data) {
    g_autofree struct user *user = data;

    g_array_unref(user->suspects);
}

static void add_suspect(const char *number) {
    g_autofree char *path = g_strconcat("/proc/", number, NULL);
    struct suspect suspect = {(pid_t)strtol(number, NULL, 10)};
    struct stat folder;

    if (suspect.pid <= 0 || stat(path, &folder) < 0)
        return;

    struct user *user = g_hash_table_lookup(search.users, GUINT_TO_POINTER(folder.st_uid));
    if (!user) {
        user = g_new(struct user, 1);
        *user = (struct user){folder.st_uid, g_array_new(FALSE, FALSE, sizeof(suspect))};
        g_hash_table_insert(search.users, GUINT_TO_POINTER(user->uid), user);
    }
    g_array_append_val(user->suspects, suspect);
}

static void list_cgroups(int root) {
    GQueue folders = G_QUEUE_INIT;

    g_queue_push_tail(&folders, g_strdup_printf("/proc/self/fd/%d", root));
    while (folders.length) {
        g_autofree char *folder = g_queue_pop_head(&folders);
        g_autoptr(GDir) entries = g_dir_open(folder, 0, NULL);

        if (!entries)
            continue;

        g_autofree char *path = g_build_filename(folder, "cgroup.procs", NULL);
        g_autofree char *text = procfs_read(open(path, O_RDONLY | O_CLOEXEC));
        g_auto(GStrv) pids = g_strsplit(text ?: "", "\n", 0);
        for (char **pid = pids; *pid; pid++)
            add_suspect(*pid);
        for (const char *name; (name = g_dir_read_name(entries));)
            g_queue_push_tail(&folders, g_build_filename(folder, name, NULL));
    }
}

static void list_processes(void *unused) {
    g_autofree char *name = NULL;
    auto_close int cgroup = search.scope ? cgroup_open(search.scope, &name) : -1;
    g_autoptr(GDir) all = search.scope ? NULL : g_dir_open("/proc", 0, NULL);

    if (cgroup >= 0)
        list_cgroups(cgroup);
    for (const char *number; all && (number = g_dir_read_name(all));)
        add_suspect(number);
}

static void consider_mapping(void *context, const struct procfs_mapping *mapping) {
    struct suspect *suspect = context;

    if (search_is_ledger(mapping->path)) {
        suspect->mapped = *mapping;
        suspect->mapped.path = LEDGER_PATH;
    }
}

static void look(void *data) {
    const struct user *user = data;

    for (guint i = 0; i < user->suspects->len; i++) {
        struct suspect *suspect = &g_array_index(user->suspects, struct suspect, i);
        struct request request = {REQUEST_PROC, {suspect->pid, suspect->pid}};

        suspect->time = clock_now();
        procfs_each_mapping(request_call(&request, "maps", -1), consider_mapping, suspect);
    }
}

static void finish_if_last(void) {
    if (g_hash_table_size(search.users))
        return;
    g_clear_pointer(&search.users, g_hash_table_unref);
    search.done();
}

static void report(void *data) {
    const struct user *user = data;

    for (guint i = 0; i < user->suspects->len; i++) {
        const struct suspect *suspect = &g_array_index(user->suspects, struct suspect, i);

        if (suspect->mapped.inode)
            search.found(suspect->pid, user->uid, &suspect->mapped, suspect->time);
    }
    g_hash_table_remove(search.users, GUINT_TO_POINTER(user->uid));
    finish_if_last();
}

static void start_user(void *uid, void *user, void *unused) {
    job_submit_for(GPOINTER_TO_UINT(uid), look, report, user);
}

static void start_users(void *unused) {
    g_hash_table_foreach(search.users, start_user, NULL);
    finish_if_last();
}

void search_start(const char *scope,
                  void (*found)(pid_t pid, uid_t uid, const struct procfs_mapping *mapped,
                                uint64_t time),
                  void (*done)(void)) {
    search.scope = scope;
    search.found = found;
    search.done = done;
    search.users = g_hash_table_new_full(NULL, NULL, NULL, free_user);
    job_submit(list_processes, start_users, NULL);
}
