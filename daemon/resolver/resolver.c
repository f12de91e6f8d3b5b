#include "daemon/resolver/resolver.h"

#include <systemd/sd-id128.h>

#include "daemon/alloc/sample.h"
#include "daemon/engine/counters.h"
#include "daemon/process/inspect.h"
#include "daemon/process/owner.h"
#include "daemon/resolver/namer.h"
#include "daemon/resolver/scopes.h"
#include "daemon/unwind/finish.h"
#include "daemon/unwind/table.h"

struct moment {
    struct process *process;
    uint64_t time;
    bool overdue;
};

static int find_rule(void *context, uint64_t address, struct unwind_rule *rule) {
    const struct moment *moment = context;
    struct process *process = moment->process;
    struct mapping *mapping = space_find(&process->space, address, moment->time);

    if (!mapping)
        return UNWIND_PLACE_NOT_CODE;

    struct placement found = process_place(process, mapping);
    if (found.place == UNWIND_PLACE_PENDING && moment->overdue)
        return UNWIND_PLACE_UNREADABLE;
    if (found.place == UNWIND_PLACE_NATIVE)
        *rule = table_lookup(found.module->binary->unwind,
                             address - found.bias - found.module->binary->unwind_base);
    if (found.place == UNWIND_PLACE_GENERATED && codemap_has_rules(&process->code)) {
        const struct region *region = codemap_find(&process->code, address, moment->time, NULL);

        if (region)
            process_note_walked(process, address);
        if (region && region->code->unwind)
            *rule = table_lookup(region->code->unwind, address - region->span.start);
    }
    return found.place;
}

/* Puts the sample's user frames into `walk`. Returns false if that must wait. */
static bool complete_walk(struct finish *walk, struct moment *moment, struct taken *taken) {
    const struct collector_sample *sample = &taken->sample;
    const struct collector_copy *copy = taken_copy(taken);

    memcpy(walk->frames, taken->frames + sample->n_kernel, sample->n_user * sizeof(uint64_t));
    walk->n_frames = sample->n_user;
    walk->end = sample->end;
    if (!sample->unfinished)
        return true;
    if (!finish_walk(walk, copy))
        return false;

    /* The collector found executable memory where we know of none. */
    if (walk->end == PROFILE_END_NOT_CODE && walk->n_frames == sample->n_user) {
        if (inspect_again(moment->process, sample->time) && !moment->overdue)
            return false;
        if (!walk->n_frames)
            walk->frames[walk->n_frames++] = UNWIND_FRAME(0, PROFILE_WALKER_REGISTERS);
    }
    moment->process->published.wanted = true;
    return true;
}

/*
 * Code changes a little before the collector hears of it. Says whether its step from `frame`, which
 * found the caller by `walker`, was by what has since turned out to be there.
 */
static bool step_holds(struct moment *moment, const struct span *tabled, uint64_t frame,
                       enum profile_walker walker) {
    struct unwind_rule rule = {0};

    if (walker == PROFILE_WALKER_RUNTIME)
        return true;
    if (!tabled)
        return walker == PROFILE_WALKER_FRAME_POINTER || walker == PROFILE_WALKER_INFERRED;
    if (tabled->published <= moment->time)
        return true;

    /* It had no table, and guessed. */
    find_rule(moment, UNWIND_FRAME_ADDRESS(frame), &rule);
    if (walker == PROFILE_WALKER_FRAME_POINTER)
        return rule.kind == UNWIND_NONE ||
               (rule.kind == UNWIND_CFA && rule.cfa_register == ARCH_REGISTER_FP &&
                rule.cfa_offset == 2 * sizeof(uint64_t));
    return walker == PROFILE_WALKER_INFERRED && rule.kind == UNWIND_CFA &&
           rule.cfa_register == ARCH_REGISTER_SP;
}

/* How the machine frame after frame `i` was found, or PROFILE_WALKER_COUNT if there is none. */
static enum profile_walker next_walker(const struct finish *walk, size_t i) {
    while (++i < walk->n_frames)
        if (UNWIND_FRAME_WALKER(walk->frames[i]) != PROFILE_WALKER_INTERPRETER)
            return UNWIND_FRAME_WALKER(walk->frames[i]);
    return PROFILE_WALKER_COUNT;
}

/* Whether only the collector can tell which functions the process interprets. */
static bool relies_on_notes(const struct process *process) {
    return (process->reader.state == READER_WAITING || process->reader.state == READER_OPEN) &&
           !(process_name_sources(process) & (1U << FEED_JITDUMP | 1U << FEED_PERF_MAP));
}

static bool name_user_frames(struct naming *naming, struct finish *walk, struct taken *taken) {
    const struct runtime_note *note = taken_notes(taken);

    for (size_t i = 0; i < walk->n_frames; i++) {
        uint64_t frame = walk->frames[i];

        scopes_reach(naming, i);
        if (frame & UNWIND_FRAME_NOTED) {
            if (!namer_add_noted(naming, frame & ~UNWIND_FRAME_NOTED, note++))
                return false;
            continue;
        }
        naming->blind = (i >= taken->sample.n_user || !taken->sample.runtime) &&
                        relies_on_notes(naming->process);
        if (!namer_add_user(naming, frame))
            return false;

        enum profile_walker walker = next_walker(walk, i);
        if (i < taken->sample.n_user && (naming->tabled || walker != PROFILE_WALKER_COUNT) &&
            !step_holds(walk->context, naming->tabled, frame, walker)) {
            walk->n_frames = i + 1;
            walk->end = PROFILE_END_CODE_REPLACED;
            naming->process->published.wanted = true;
        }
    }
    return true;
}

static const uint8_t *boot_id(void) {
    static sd_id128_t id;

    if (sd_id128_is_null(id))
        sd_id128_get_boot(&id);
    return id.bytes;
}

uint32_t resolver_define_process(struct profile_writer *writer, const struct process *process) {
    g_autofree char *hint = process_hint(process);
    struct profile_process described = {.pid = (uint32_t)process->target.pid,
                                        .start_ns = process->target.start_ns,
                                        .exec_count = process->exec_count,
                                        .uid = process->target.uid,
                                        .comm = process->comm,
                                        .exe = process->exe ?: "",
                                        .cgroup = process->cgroup ?: "",
                                        .runtime = process->runtime_label ?: "",
                                        .hint = hint ?: "",
                                        .root = process->target.root,
                                        .image_ns = process->born,
                                        .host = g_get_host_name()};

    memcpy(described.boot_id, boot_id(), sizeof(described.boot_id));
    return profile_writer_process(writer, &described);
}

static void commit(struct naming *naming, const struct taken *taken, const struct finish *walk) {
    const struct collector_sample *from = &taken->sample;
    g_autofree char *labels = scopes_labels(naming->context);
    struct profile_thread thread = {naming->process_id, from->tid, from->thread, .labels = labels};
    struct profile_sample sample = {from->time, from->weight, 1, .end = (uint8_t)walk->end,
                                    .kind = from->kind};

    memcpy(thread.recordings, taken->recordings, sizeof(thread.recordings));
    sample.thread = profile_writer_thread(naming->segment->writer, &thread);
    for (size_t i = 0, j = naming->n_frames; i + 1 < j; i++, j--) {
        uint32_t inner = naming->frames[i];

        naming->frames[i] = naming->frames[j - 1];
        naming->frames[j - 1] = inner;
    }
    if (taken->aside) {
        profile_writer_sample(naming->segment->writer, &sample, naming->frames, naming->n_frames);
        return;
    }
    stuck_store(&naming->process->stuck, &naming->process->history, naming->segment, &thread,
                from->time);
    store_add_sample(naming->segment, &sample, naming->frames, naming->n_frames);

    counters.ends[walk->end]++;
    counters.one_frame[walk->end] += walk->n_frames == 1 && !profile_end_is_complete(walk->end);
    counters.finished_by_daemon += from->unfinished;
    for (int walker = 0; walker < PROFILE_WALKER_COUNT; walker++)
        counters.frames[walker] += naming->by_walker[walker];
    for (int reason = PROFILE_NAMED + 1; reason < PROFILE_UNNAMED_COUNT; reason++)
        counters.unnamed[reason] += naming->unnamed[reason];
}

static struct store_segment *segment_for(struct store *store, const struct process *process,
                                         const struct collector_sample *sample) {
    uid_t owner = owner_of_sample(sample);

    /* One with no user stack may have been taken when the kernel no longer knew whose it is. */
    if (sample->end == PROFILE_END_KERNEL_ONLY && process->target.owner != owner)
        owner = 0;
    return store_segment(store, store_owner_of(store, owner), sample->recordings);
}

bool resolver_store(struct store *store, struct process *process, struct taken *taken,
                    bool overdue) {
    static uint64_t addresses[COLLECTOR_DEPTH_MAX];
    static uint32_t frames[PROFILE_DEPTH_MAX];
    static uint32_t scopes[NAMER_SCOPES_MAX];
    const struct collector_sample *sample = &taken->sample;
    struct moment moment = {process, sample->time, overdue};
    struct finish walk = {find_rule, &moment, addresses, .depth = sampler_control()->depth};
    const struct alloc_detail *allocation =
        sample->kind == PROFILE_KIND_ALLOC ? (const void *)taken->frames : NULL;

    if (allocation && alloc_is_superseded(process, allocation)) {
        counters.other_samples--;
        return true;
    }
    if (!complete_walk(&walk, &moment, taken))
        return false;
    if (taken->rehearsal)
        return true;

    struct store_segment *segment =
        taken->aside ? &taken->aside->segment : segment_for(store, process, sample);
    if (!segment) {
        counters.no_segment += sample->kind == PROFILE_KIND_CPU;
        return true;
    }

    struct naming naming = {process,
                            segment,
                            resolver_define_process(segment->writer, process),
                            sample->time,
                            overdue,
                            frames,
                            .scopes = scopes,
                            .context = taken_context(taken)};
    naming.aside = naming.kept = taken->aside;
    if (!taken->aside)
        late_advance(&process->late, segment->serial, sample->time);
    /* All but the first are return addresses, which may lie past the end of their function. */
    for (size_t i = 0; !allocation && i < sample->n_kernel; i++)
        namer_add_kernel(&naming, taken->frames[i] - (i > 0));
    if (!name_user_frames(&naming, &walk, taken))
        return false;
    if (allocation) {
        taken->sample.weight = alloc_weight(allocation);
        alloc_name(&naming, allocation);
    }
    scopes_finish(&naming);
    commit(&naming, taken, &walk);
    return true;
}
