#include "daemon/alloc/probes.h"

#include <fcntl.h>

#include "daemon/engine/counters.h"
#include "daemon/engine/job.h"
#include "lib/base/fd.h"

struct placing {
    struct probes *probes;
    struct request request;
    char *path;
    int program;
    int error;
    struct uprobe uprobes[ALLOC_PROBE_NONE];
};

/* In the file, or 0 if the mapping does not hold it. */
static uint64_t offset_of(const struct mapping *mapping, struct placement found, int probe) {
    uint64_t address = found.module->binary->allocators.addresses[probe];
    uint64_t into = address + found.bias - mapping->span.start;

    return address && into < mapping->span.end - mapping->span.start ? mapping->offset + into : 0;
}

bool probes_fit(const struct mapping *mapping, struct placement found, bool of_v8) {
    return offset_of(mapping, found, of_v8 ? ALLOC_PROBE_V8 : ALLOC_PROBE_MALLOC);
}

static void place(void *data) {
    struct placing *placing = data;

    for (int i = 0; i < ALLOC_PROBE_NONE && !placing->error; i++) {
        if (!placing->uprobes[i].offset)
            continue;
        placing->request.uprobe = placing->uprobes[i];
        placing->probes->links[i] =
            request_call(&placing->request, placing->path, placing->program);
        placing->error = MIN(placing->probes->links[i], 0);
    }
    fd_close(&placing->program);
}

static void on_placed(void *data) {
    g_autofree struct placing *placing = data;

    placing->probes->pending = false;
    placing->probes->error = placing->error;
    counters.events[EVENT_ALLOCATORS_NOT_PROBED] += placing->error && placing->error != -ESRCH;
    probes_unref(placing->probes);
    g_free(placing->path);
}

struct probes *probes_place(const struct process *process, const struct mapping *mapping,
                            struct placement found, bool of_v8, int program) {
    struct probes *probes = g_rc_box_new(struct probes);
    struct placing *placing = g_new(struct placing, 1);
    uint64_t flags = !of_v8 && found.module->binary->allocators.defers ? ALLOC_PROBE_DEFERS : 0;

    *probes = (struct probes){mapping_inode(mapping), of_v8, true, 0, process->target.uid};
    *placing = (struct placing){
        g_rc_box_acquire(probes), mapping_request(mapping, REQUEST_UPROBE, &process->target),
        g_strdup(mapping_path(mapping)), fcntl(program, F_DUPFD_CLOEXEC, 0)};
    for (int i = 0; i < ALLOC_PROBE_NONE; i++) {
        probes->links[i] = -1;
        if (of_v8 == (i == ALLOC_PROBE_V8))
            placing->uprobes[i] =
                (struct uprobe){offset_of(mapping, found, i), .cookie = i | flags};
    }
    job_submit_for(probes->uid, place, on_placed, placing);
    return probes;
}

/* The kernel waits for every CPU as it removes one. */
static void remove_probes(void *data) {
    struct probes *probes = data;

    for (int i = 0; i < ALLOC_PROBE_NONE; i++)
        if (probes->links[i] >= 0)
            job_close(probes->uid, &probes->links[i]);
}

void probes_unref(void *probes) {
    g_rc_box_release_full(probes, remove_probes);
}
