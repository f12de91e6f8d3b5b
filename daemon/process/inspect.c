#include "daemon/process/inspect.h"

#include <dirent.h>
#include <stdlib.h>

#include "daemon/engine/job.h"
#include "daemon/monitor/cgroup.h"
#include "daemon/sampler/sideband.h"
#include "lib/base/fd.h"
#include "lib/base/started.h"

#define INSPECT_INTERVAL_NS NS_PER_S
#define CGROUPS_MAX 4096

struct inspection {
    struct process *process;
    struct target target;
    uint64_t cgroup_id; /* 0 if its name is not wanted */
    char *cgroup;
    GArray *mappings; /* NULL if they are not wanted */
    GStringChunk *paths;
    char *exe;
    uint64_t started;
    uint64_t finished;
};

/* A short-lived process is gone before it can be asked, but its neighbours seldom all are. */
static GHashTable *cgroups_by_id;

static int open_proc(const struct target *target, const char *name) {
    return request_call(&(struct request){REQUEST_PROC, *target}, name, -1);
}

static uint64_t status_number(const char *status, const char *key, int column) {
    g_autofree char *line = procfs_field(status, key);
    g_auto(GStrv) columns = g_strsplit(line ?: "", "\t", 0);
    int count = (int)g_strv_length(columns);

    return count ? strtoull(columns[MIN(column, count - 1)], NULL, 10) : 0;
}

bool inspect_identity(struct target *target, char comm[COLLECTOR_COMM_SIZE]) {
    struct target found = *target;
    int status_fd = open_proc(&found, "status");
    struct stat file;

    /* The kernel gives these files to root if the process is setuid or not dumpable. */
    found.owner = fstat(status_fd, &file) == 0 ? file.st_uid : 0;

    g_autofree char *status = procfs_read(status_fd);
    found.pid = (pid_t)status_number(status, "Tgid:\t", 0);
    if (!found.pid)
        return false;
    found.parent = (pid_t)status_number(status, "PPid:\t", 0);
    found.inner_pid = (pid_t)status_number(status, "NStgid:\t", INT_MAX);
    found.uid = (uid_t)status_number(status, "Uid:\t", 1);
    if (found.owner != found.uid || status_number(status, "Uid:\t", 0) != found.uid ||
        status_number(status, "Uid:\t", 2) != found.uid)
        found.owner = 0;

    /* The first thread's, even if it has ended: the others started later. */
    g_autofree char *stat = procfs_read(open_proc(&(struct target){found.pid, found.pid}, "stat"));
    auto_close int mounts = open_proc(&found, "ns/mnt");
    found.start_ns = found.start_ns ?: started_from_stat(stat);
    found.mount_namespace = fstat(mounts, &file) == 0 ? (uint32_t)file.st_ino : 0;

    g_autofree char *name = procfs_field(status, "Name:\t");
    g_strlcpy(comm, name ?: "", COLLECTOR_COMM_SIZE);
    *target = found;
    return true;
}

char *inspect_cgroup(const struct target *target) {
    g_autofree char *text = procfs_read(open_proc(target, "cgroup"));

    return procfs_strip_deleted(procfs_field(text, "0::"));
}

size_t inspect_threads(const struct target *target, GArray *tids, size_t limit) {
    auto_close int fd = open_proc(target, "task");
    DIR *threads = fd < 0 ? NULL : fdopendir(fd);
    size_t count = 0;

    if (!threads)
        return 0;
    fd_take(&fd);
    for (const struct dirent *entry; (entry = readdir(threads));) {
        pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);

        if (tid > 0 && count++ < limit)
            g_array_append_val(tids, tid);
    }
    closedir(threads);
    return count;
}

static void keep_mapping(void *context, const struct procfs_mapping *mapping) {
    struct inspection *inspection = context;
    struct procfs_mapping kept = *mapping;

    if (!kept.executable)
        return;
    kept.path = g_string_chunk_insert_const(inspection->paths, kept.path);
    g_array_append_val(inspection->mappings, kept);
}

static void run_inspection(void *data) {
    struct inspection *inspection = data;

    inspection->started = clock_now();
    if (inspection->mappings) {
        auto_close int exe = open_proc(&inspection->target, "exe");

        inspection->exe = exe < 0 ? NULL : procfs_strip_deleted(procfs_path_of(exe));
        procfs_each_mapping(open_proc(&inspection->target, "maps"), keep_mapping, inspection);
    }
    inspection->finished = clock_now();
    if (inspection->cgroup_id)
        inspection->cgroup = inspect_cgroup(&inspection->target);
}

static bool name_cgroup(struct process *process, uint64_t id) {
    const char *name = cgroups_by_id ? g_hash_table_lookup(cgroups_by_id, (void *)id) : NULL;

    g_free(process->cgroup);
    process->cgroup = g_strdup(name);
    process->cgroup_id = id;
    return name;
}

static void take_mappings(struct process *process, struct inspection *inspection) {
    /* If it has called exec meanwhile, what we read may be of the next image. */
    sideband_drain();
    process->inspected = inspection->started;
    if (process->ended <= inspection->finished || !inspection->mappings->len)
        return;

    process->space.known = true;
    for (guint i = 0; i < inspection->mappings->len; i++)
        space_add_seen(&process->space,
                       &g_array_index(inspection->mappings, struct procfs_mapping, i),
                       inspection->started);
    process->exe = process->exe ?: g_steal_pointer(&inspection->exe);
}

static void finish_inspection(void *data) {
    g_autofree struct inspection *inspection = data;
    struct process *process = inspection->process;

    /* The process may have moved since its sample, and then the name is not this id's. */
    if (inspection->cgroup) {
        g_free(process->cgroup);
        process->cgroup = inspection->cgroup;
    }
    if (inspection->cgroup && cgroup_has_id(inspection->cgroup, inspection->cgroup_id)) {
        if (!cgroups_by_id)
            cgroups_by_id = g_hash_table_new_full(NULL, NULL, NULL, g_free);
        if (g_hash_table_size(cgroups_by_id) == CGROUPS_MAX)
            g_hash_table_remove_all(cgroups_by_id);
        g_hash_table_insert(cgroups_by_id, (void *)inspection->cgroup_id,
                            g_strdup(inspection->cgroup));
    }
    if (inspection->mappings) {
        take_mappings(process, inspection);
        g_array_unref(inspection->mappings);
        g_string_chunk_free(inspection->paths);
    }
    g_free(inspection->exe);
    process->inspecting = false;
    process_unref(process);
}

static void start_inspection(struct process *process, bool mappings, uint64_t cgroup_id) {
    struct inspection *inspection = g_new0(struct inspection, 1);

    *inspection = (struct inspection){process_ref(process), process->target, cgroup_id};
    if (mappings) {
        inspection->mappings = g_array_new(FALSE, FALSE, sizeof(struct procfs_mapping));
        inspection->paths = g_string_chunk_new(PATH_MAX);
    }
    process->inspecting = true;
    job_submit_for(process->target.uid, run_inspection, finish_inspection, inspection);
}

bool inspect_is_ready(struct process *process, uint64_t cgroup_id) {
    if (process->inspecting)
        return false;

    bool mappings = !process->space.known && !process->inspected && process->ended == CLOCK_NEVER;
    bool cgroup = cgroup_id != process->cgroup_id && !name_cgroup(process, cgroup_id);
    if (mappings || cgroup) {
        start_inspection(process, mappings, cgroup ? cgroup_id : 0);
        return false;
    }

    /* It was gone before it could be read, but it never was more than a copy of its parent. */
    if (!process->space.known && process->parent) {
        if (!inspect_is_ready(process->parent, process->parent->cgroup_id))
            return false;
        space_copy(&process->space, &process->parent->space, process->born);
        process->exe = process->exe ?: g_strdup(process->parent->exe);
        process->space.known = true;
    }
    return true;
}

bool inspect_again(struct process *process, uint64_t sample_time) {
    if (!process->inspecting && process->ended == CLOCK_NEVER &&
        (!process->inspected || sample_time > process->inspected + INSPECT_INTERVAL_NS))
        start_inspection(process, true, 0);
    return process->inspecting;
}
