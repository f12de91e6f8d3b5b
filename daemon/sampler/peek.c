#include "daemon/sampler/peek.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <unistd.h>

#include "daemon/sampler/sampler.h"
#include "lib/base/fd.h"

#define TASK_INTERRUPTIBLE 0x1
#define TASK_STOPPED 0x4
#define TASK_TRACED 0x8
#define EXIT_DEAD_OR_ZOMBIE 0x30
#define TASK_WAKING 0x200

/*
 * An iterator for each thread: one over a whole process ends early if the thread that it has come
 * to exits, and could not be asked twice about the same thread.
 */
int peek_open(pid_t tid) {
    union bpf_iter_link_info which = {.task.tid = (uint32_t)tid};
    LIBBPF_OPTS(bpf_link_create_opts, options, .iter_info = &which, .iter_info_len = sizeof(which));

    return bpf_link_create(sampler_program("peek_at_thread"), 0, BPF_TRACE_ITER, &options);
}

int peek_read(int thread, struct collector_peek *peek) {
    /* The program has one buffer, and never sleeps. */
    static GMutex turn;
    auto_close int iterator = bpf_iter_create(thread);

    if (iterator < 0)
        return iterator;

    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&turn);
    ssize_t size = read(iterator, peek, sizeof(*peek));
    return size < 0 ? -errno : size == sizeof(*peek) ? 0 : -ESRCH;
}

bool peek_describe(pid_t tid, struct collector_sample *sample) {
    auto_close int thread = peek_open(tid);
    struct collector_peek peek;

    if (thread < 0 || peek_read(thread, &peek) < 0 || !peek.has_registers)
        return false;
    *sample = peek.sample;
    sample->end = PROFILE_END_ROOT;
    return true;
}

bool peek_is_unmoved(int thread, const struct collector_peek *before) {
    struct collector_peek now;

    return !before->on_cpu && peek_read(thread, &now) == 0 && !now.on_cpu &&
           now.switches == before->switches && now.sample.pid == before->sample.pid &&
           now.sample.exec_count == before->sample.exec_count;
}

bool peek_is_blocked(uint32_t state) {
    return state & ~TASK_WAKING && !(state & EXIT_DEAD_OR_ZOMBIE);
}

const char *peek_state_name(uint32_t state) {
    if (state & EXIT_DEAD_OR_ZOMBIE)
        return "exited";
    if (state & TASK_TRACED)
        return "traced";
    if (state & TASK_STOPPED)
        return "stopped";
    if (state & TASK_INTERRUPTIBLE)
        return "sleeping";
    return peek_is_blocked(state) ? "uninterruptible" : "running";
}

bool peek_map(const char *name, const void *key, void *value) {
    return bpf_map_lookup_elem(sampler_map(name), key, value) == 0;
}
