#include "daemon/keeper/compilations.h"

#include "daemon/engine/counters.h"
#include "daemon/resolver/timed.h"
#include "daemon/sampler/recording.h"

#define COMPILATIONS_MAX 65536 /* of one process */

static bool is_function(const struct code *code) {
    return code->tier < PROFILE_TIER_STUB && code->tier != PROFILE_TIER_INTERPRETED && !code->vague;
}

void compilations_add(struct process *process, const struct code *code, uint64_t size,
                      uint64_t time, bool first_seen) {
    const struct code_owner *owner = &code->owner;
    uint64_t recordings = time ? recording_select(process->backlog.recordings, 0, time) : 0;

    if (!recordings || !is_function(code))
        return;
    if (process->n_compilations < COMPILATIONS_MAX &&
        timed_store(&(struct occasion){process, recordings, time}, PROFILE_RECORD_COMPILATION,
                    g_variant_new("((^ay^ayuu)y^aybub)", owner->name ?: "", owner->script ?: "",
                                  owner->line, owner->column, code->tier, code->variant ?: "",
                                  code->osr, (uint32_t)MIN(size, UINT32_MAX), first_seen)))
        process->n_compilations++;
    else
        counters.events[EVENT_COMPILATIONS_NOT_KEPT]++;
}
