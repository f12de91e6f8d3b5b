#include "daemon/process/process.h"

#include <errno.h>
#include <signal.h>

#include "daemon/engine/counters.h"
#include "daemon/keeper/compilations.h"
#include "daemon/process/roster.h"
#include "daemon/runtime/runtime.h"
#include "daemon/sampler/sampler.h"

/* Lookups go up this chain, so a process that forks and exits for ever must not make it endless. */
#define GENERATIONS_MAX 16
#define RETIRED_BEFORE_PRUNING 4096
#define WALKED_MAX (1U << COLLECTOR_RANGE_BITS)

uint32_t process_new_stamp(void) {
    static uint32_t last;

    return ++last;
}

struct process *process_new(pid_t pid, uint64_t born) {
    struct process *process = g_rc_box_new0(struct process);

    process->target.pid = process->target.tid = pid;
    process->born = born;
    process->ended = CLOCK_NEVER;
    process->feed.tmp = -1;
    process->seed = (uint64_t)g_random_int() << 32 | g_random_int();
    process->named_stamp = process_new_stamp();
    process->other_stamp = process_new_stamp();
    return process;
}

struct process *process_ref(struct process *process) {
    return g_rc_box_acquire(process);
}

static void clear_process(void *data) {
    struct process *process = data;

    reader_clear(&process->reader);
    feed_clear(&process->feed, process->target.uid);
    keeper_clear(&process->keeper);
    stuck_clear(&process->stuck);
    history_clear(&process->history);
    late_clear(&process->late);
    codemap_clear(&process->code);
    space_clear(&process->space);
    g_clear_pointer(&process->published.walked, g_array_unref);
    g_free(process->exe);
    g_free(process->cgroup);
    g_free(process->runtime_label);
    if (process->parent)
        g_queue_unlink(&process->parent->children, &process->child_link);
    process_unref(process->parent);
}

void process_unref(struct process *process) {
    if (process)
        g_rc_box_release_full(process, clear_process);
}

/* Other threads may outlive the first. Signal 0 only asks. */
bool process_has_gone(const struct process *process, bool unreported) {
    return (process->leader_exited || unreported) && kill(process->target.pid, 0) < 0 &&
           errno == ESRCH;
}

void process_inherit(struct process *child, struct process *parent) {
    int generations = 0;

    child->exe = g_strdup(parent->exe);
    child->target.parent = parent->target.pid;
    for (const struct process *elder = parent; elder; elder = elder->parent)
        if (++generations > GENERATIONS_MAX)
            return;

    child->parent = process_ref(parent);
    child->code.parent = &parent->code;
    child->code.forked = child->born;
    child->child_link.data = child;
    g_queue_push_tail_link(&parent->children, &child->child_link);
}

struct placement process_place(struct process *process, struct mapping *mapping) {
    struct placement found = mapping_place(mapping, &process->target);
    const struct binary *binary = found.module ? found.module->binary : NULL;

    if (binary && binary->runtime && !process->runtime) {
        process->runtime = binary->runtime;
        process->runtime_label =
            g_strchomp(g_strjoin(" ", binary->runtime->name, binary->runtime_version, NULL));
        roster_note(process, NULL);
        for (struct process *heir = process; process->runtime->shares_code && heir->parent;
             heir = heir->parent)
            heir->code.forked = CLOCK_NEVER;
        reader_meet(&process->reader, binary, space_main_bias(&process->space, mapping));
    } else if (binary && binary->runtime && binary->runtime != process->runtime &&
               !g_str_equal(binary->runtime->name, process->runtime->name)) {
        process->second_runtime = binary->runtime;
    }
    if (found.place == UNWIND_PLACE_GENERATED && !process->feed.curious) {
        feed_search_soon(process);
        found.place = UNWIND_PLACE_PENDING;
    }
    return found;
}

unsigned process_name_sources(const struct process *process) {
    return process ? process->feed.kinds | process_name_sources(process->parent) : 0;
}

char *process_hint(const struct process *process) {
    const struct runtime *runtime = process->runtime;

    if (process->second_runtime && process_name_sources(process) == 1U << FEED_RUNTIME)
        return g_strdup_printf("That is so of its %s: one runtime is read in a process, here %s.",
                               process->second_runtime->name, runtime->name);
    if (!runtime || process_name_sources(process) || process->reader.state == READER_WAITING ||
        !(runtime->hides_functions || process->feed.lacking))
        return NULL;
    return g_strchug(g_strjoin(" ", process->reader.refusal ?: "", runtime->hint, NULL));
}

struct version process_version_of(const struct process *process, const struct region *region) {
    struct version version = version_of_region(region, process->seed);

    version.code = reader_find_twin(&process->reader, region) ?: version.code;
    return version;
}

/* A child has had since its birth whatever its parent had loaded by then. */
static void announce_late(struct process *process, const struct region *region, uint64_t since) {
    late_load(&process->late, region, since, process_version_of(process, region));
    process->other_stamp = process_new_stamp();
    for (GList *link = process->children.tail; link; link = link->prev) {
        struct process *child = link->data;

        if (child->born < since)
            break;
        if ((child->backlog.latest_sample || child->children.length) &&
            codemap_find(&child->code, region->span.start, child->born, NULL) == region)
            announce_late(child, region, child->born);
    }
}

static bool lies_in_binary(const struct process *process, const struct region *region) {
    struct mapping *mapping = space_find(&process->space, region->span.start, CLOCK_NEVER);

    return mapping && mapping_place(mapping, NULL).module;
}

void process_note_walked(struct process *process, uint64_t address) {
    GArray **walked = &process->published.walked;

    *walked = *walked ?: g_array_new(FALSE, FALSE, sizeof(uint64_t));
    if ((*walked)->len < WALKED_MAX)
        g_array_append_val(*walked, address);
}

void process_apply(struct process *process, enum code_layer layer, const GArray *events) {
    for (guint i = 0; i < events->len; i++) {
        const struct code_event *event = &g_array_index(events, struct code_event, i);
        const struct region *region =
            event->kind == CODE_REMARK
                ? NULL
                : codemap_apply(&process->code, layer, event, process->target.uid);

        if (region || event->kind == CODE_REMARK)
            history_add(&process->history, layer, event, process->target.uid);
        if (event->kind == CODE_REMARK && layer == CODE_LAYER_ANNOUNCED)
            stuck_add(&process->stuck, event->code, process->target.uid);
        if (!region)
            continue;
        counters.events[EVENT_NAMES_CUT] += event->kind == CODE_LOAD && event->code->owner.name &&
                                            strlen(event->code->owner.name) == PROFILE_NAME_MAX;
        /* A runtime that writes both lists everything twice. */
        if (event->kind == CODE_LOAD &&
            (!event->time_latest || !(process->feed.kinds & 1U << FEED_JITDUMP)))
            compilations_add(process, event->code, event->size, event->time_latest ?: event->time,
                             event->time_latest);
        announce_late(process, region, region->span.born);
        /* OSR code is made for a loop that is running, so stacks are about to go through it. */
        if (region->code->osr && region->code->unwind) {
            process_note_walked(process, region->span.start);
            process->published.not_before = 0;
        }
        if (layer == CODE_LAYER_ANNOUNCED && lies_in_binary(process, region))
            process->named_stamp = process_new_stamp();
    }
    if (events->len) {
        process->other_stamp = process_new_stamp();
        /* Its code may have changed under rules that the collector still has. */
        process->published.wanted |= process->published.blocks && codemap_has_rules(&process->code);
    }
    if (codemap_count_retired(&process->code) >= RETIRED_BEFORE_PRUNING)
        process_prune(process);
}

void process_flush_names(struct process *process, struct store *store) {
    late_flush(&process->late, store, keeper_add_late, process);
    if (late_settle(&process->late, process->feed.dumped_until))
        process->named_stamp = process_new_stamp();
    for (GList *link = process->children.head; link; link = link->next)
        process_flush_names(link->data, store);
}

void process_prune(struct process *process) {
    const struct taken *oldest = g_queue_peek_head(&process->backlog.samples);
    const struct process *first = g_queue_peek_head(&process->children);
    const struct process *last = g_queue_peek_tail(&process->children);
    struct span_horizon horizon = {sampler_horizon(), first ? first->born : CLOCK_NEVER,
                                   last ? last->born : 0};

    if (oldest)
        horizon.since = MIN(horizon.since, oldest->sample.time - SAMPLER_DISORDER_NS);

    bool freed = codemap_prune(&process->code, horizon);
    if (space_prune(&process->space, horizon.since) || freed) {
        process->named_stamp = process_new_stamp();
        process->other_stamp = process_new_stamp();
    }
}
