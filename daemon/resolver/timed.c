#include "daemon/resolver/timed.h"

#include "daemon/process/owner.h"
#include "daemon/resolver/resolver.h"
#include "daemon/sampler/recording.h"

static struct store *timed;

void timed_init(struct store *store) {
    timed = store;
}

bool timed_store(const struct occasion *occasion, enum profile_record_kind kind, GVariant *value) {
    g_autoptr(GVariant) held = g_variant_ref_sink(value);
    struct process *process = occasion->process;

    owner_review(process, occasion->time);

    struct store_segment *segment =
        store_segment(timed, store_owner_of(timed, process->target.owner), occasion->recordings);

    if (!segment)
        return false;

    struct profile_thread thread = {resolver_define_process(segment->writer, process),
                                    occasion->tid, occasion->thread ?: "", .labels = ""};
    recording_identify(occasion->recordings, thread.recordings);
    return store_add_record(
        segment, &(struct profile_record){kind, profile_writer_thread(segment->writer, &thread),
                                          occasion->time, .value = held});
}
