#include "daemon/process/owner.h"

#include "daemon/sampler/peek.h"
#include "lib/base/clock.h"
#include "lib/base/started.h"

/* The first thread may have ended, and the other's id may be a stranger's by now. */
static bool describe(const struct target *target, struct collector_sample *now) {
    return peek_describe(target->pid, now) ||
           (target->tid != target->pid && peek_describe(target->tid, now) &&
            now->pid == (uint32_t)target->pid);
}

void owner_recheck(struct target *target) {
    struct collector_sample now;

    if (target->owner && describe(target, &now) &&
        (owner_of_sample(&now) != target->owner ||
         !started_together(now.start_ns, target->start_ns)))
        target->owner = 0;
}

void owner_review(struct process *process, uint64_t time) {
    if (process->owner_known >= time || process->ended != CLOCK_NEVER)
        return;
    process->owner_known = clock_now();
    owner_recheck(&process->target);
}

bool owner_now(const struct process *process, uid_t *owner) {
    struct collector_sample now;
    bool seen = !process->identified && describe(&process->target, &now);

    *owner = seen ? owner_of_sample(&now) : process->target.owner;
    return seen || process->identified;
}

bool owner_runs_as(const struct process *process, uid_t uid) {
    struct collector_sample now;

    if (process->identified && process->target.uid == uid)
        return true;
    return describe(&process->target, &now) ? now.uid == uid : !process->identified;
}
