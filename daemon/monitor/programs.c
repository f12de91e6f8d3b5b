#include "daemon/monitor/programs.h"

#include <bpf/bpf.h>
#include <fcntl.h>
#include <glib.h>
#include <linux/perf_event.h>
#include <malloc.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bpf/collector.h"
#include "bpf/collector.skel.h"
#include "daemon/monitor/privilege.h"
#include "lib/base/fd.h"

#define UPROBE_TYPE_FILE "/sys/bus/event_source/devices/uprobe/type"
#define UPROBE_SEMAPHORE_SHIFT 32

static struct collector_bpf *collector;

void programs_init(struct collector_bpf *running) {
    collector = running;
    collector_bpf__detach(running); /* the engine has its own copies of the links */
}

/* A tick can interrupt another program in the middle of its walk, so they share no scratch. */
static int share_maps(struct bpf_object *object) {
    struct bpf_map *map;
    int r = 0;

    bpf_object__for_each_map (map, object) {
        const struct bpf_map *twin =
            bpf_object__find_map_by_name(collector->obj, bpf_map__name(map));

        if (r >= 0 &&
            (bpf_map__type(map) != BPF_MAP_TYPE_PERCPU_ARRAY || twin == collector->maps.stats))
            r = bpf_map__reuse_fd(map, bpf_map__fd(twin));
    }
    return r;
}

static int load_alone(struct collector_bpf *copy, const char *name) {
    struct bpf_program *wanted = bpf_object__find_program_by_name(copy->obj, name), *each;

    if (!wanted || bpf_program__autoload(wanted))
        return -EINVAL;
    bpf_object__for_each_program(each, copy->obj) bpf_program__set_autoload(each, each == wanted);

    int r = share_maps(copy->obj);
    if (r >= 0)
        r = bpf_object__load(copy->obj);
    if (r < 0)
        return r;
    r = fcntl(bpf_program__fd(wanted), F_DUPFD_CLOEXEC, 0);
    return r < 0 ? -errno : r;
}

int programs_load(const char *name) {
    struct collector_bpf *copy = collector_bpf__open();

    if (!copy)
        return -errno;
    privilege_for_probes(true);
    int program = load_alone(copy, name);
    privilege_for_probes(false);
    collector_bpf__destroy(copy);
    malloc_trim(0);
    return program;
}

int programs_link_tracepoint(int program) {
    privilege_for_probes(true);
    int link = bpf_raw_tracepoint_open(NULL, program);
    privilege_for_probes(false);
    return link;
}

/*
 * The kernel puts the breakpoint in that process's memory alone, for all of its threads, and again
 * whenever it maps the file, after an exec too.
 */
static int link_event(int program, pid_t pid, struct perf_event_attr *attributes, uint64_t cookie) {
    LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
    auto_close int event =
        (int)syscall(SYS_perf_event_open, attributes, pid, -1, -1, PERF_FLAG_FD_CLOEXEC);

    return event < 0 ? -errno : bpf_link_create(program, event, BPF_PERF_EVENT, &options);
}

int programs_link_uprobe(int program, pid_t pid, int file, struct uprobe uprobe) {
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", file);
    g_autofree char *type = NULL;

    if (pid <= 0 || uprobe.semaphore > UINT32_MAX)
        return -EINVAL;
    if (!g_file_get_contents(UPROBE_TYPE_FILE, &type, NULL, NULL))
        return -EOPNOTSUPP;

    struct perf_event_attr attributes = {.type = (uint32_t)g_ascii_strtoull(type, NULL, 10),
                                         .size = sizeof(attributes),
                                         .config = uprobe.semaphore << UPROBE_SEMAPHORE_SHIFT,
                                         .uprobe_path = (uint64_t)path,
                                         .probe_offset = uprobe.offset};
    privilege_for_probes(true);
    int link = link_event(program, pid, &attributes, uprobe.cookie);
    privilege_for_probes(false);
    return link;
}
