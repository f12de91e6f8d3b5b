#include "daemon/alloc/probes.h"

#include <errno.h>

#include "daemon/engine/counters.h"

/* In the file, or 0 if the mapping does not hold it. */
static uint64_t offset_of(const struct mapping *mapping, struct placement found, int probe) {
    uint64_t address = found.module->binary->allocators.addresses[probe];
    uint64_t into = address + found.bias - mapping->span.start;

    return address && into < mapping->span.end - mapping->span.start ? mapping->offset + into : 0;
}

bool probes_fit(const struct mapping *mapping, struct placement found, bool of_v8) {
    return offset_of(mapping, found, of_v8 ? ALLOC_PROBE_V8 : ALLOC_PROBE_MALLOC);
}

static void on_placed(void *probes, int result) {
    ((struct probes *)probes)->error = result;
    counters.events[EVENT_ALLOCATORS_NOT_PROBED] += result && result != -ESRCH;
}

struct probes *probes_place(const struct process *process, const struct mapping *mapping,
                            struct placement found, bool of_v8) {
    g_autofree struct probes *probes = g_new(struct probes, 1);
    uint64_t flags = !of_v8 && found.module->binary->allocators.defers ? ALLOC_PROBE_DEFERS : 0;
    struct uprobe each[ALLOC_PROBE_NONE];
    size_t count = 0;

    for (int i = 0; i < ALLOC_PROBE_NONE; i++)
        if (of_v8 == (i == ALLOC_PROBE_V8) && offset_of(mapping, found, i))
            each[count++] = (struct uprobe){offset_of(mapping, found, i), .cookie = i | flags};

    struct uprobes_order order = {PROGRAM_ALLOC_PROBES,
                                  QUOTA_PROBED_ALLOCATORS,
                                  &process->target,
                                  mapping,
                                  each,
                                  count,
                                  on_placed,
                                  probes};
    *probes = (struct probes){mapping_inode(mapping), -EINPROGRESS, uprobes_place(&order)};
    return probes->uprobes ? g_steal_pointer(&probes) : NULL;
}

void probes_remove(void *data) {
    g_autofree struct probes *probes = data;

    uprobes_remove(probes->uprobes);
}
