#include "client/gc/collections.h"

#include <inttypes.h>

#include "client/query/category.h"
#include "lib/base/bisect.h"
#include "lib/base/clock.h"
#include "lib/base/log.h"
#include "lib/base/order.h"
#include "lib/base/started.h"
#include "lib/base/text.h"

#define TRIGGER_FRAMES 3
#define WARNINGS_MAX 5
/* Nothing that is longer is a collection, and sums of these do not overflow. */
#define DURATION_MAX_NS (3600 * NS_PER_S)
/* Two segments differ by about this much in what they take the wall time to be. */
#define TRIGGER_SLACK_NS (2 * NS_PER_US)

struct trigger {
    uint64_t time;
    const char *text;
};

static guint hash_subject(const void *subject) {
    return ((const struct gc_subject *)subject)->pid;
}

static gboolean equal_subjects(const void *left, const void *right) {
    const struct gc_subject *a = left, *b = right;

    return a->machine == b->machine && a->pid == b->pid &&
           started_together(a->start_ns, b->start_ns);
}

static void free_subject(void *subject) {
    g_array_unref(((struct gc_subject *)subject)->triggers);
    g_free(subject);
}

struct collections *collections_new(void) {
    struct collections made = {g_array_new(FALSE, FALSE, sizeof(struct gc_entry)),
                               g_array_new(FALSE, FALSE, sizeof(struct gc_part)),
                               g_ptr_array_new_with_free_func(free_subject),
                               g_hash_table_new(hash_subject, equal_subjects),
                               g_ptr_array_new(),
                               g_hash_table_new(NULL, NULL),
                               g_string_chunk_new(BUFSIZ),
                               entries_new(),
                               g_hash_table_new(NULL, NULL)};

    return g_memdup2(&made, sizeof(made));
}

void collections_free(struct collections *collections) {
    if (!collections)
        return;
    g_array_unref(collections->entries);
    g_array_unref(collections->parts);
    g_hash_table_unref(collections->known);
    g_ptr_array_unref(collections->subjects);
    g_ptr_array_unref(collections->by_process);
    g_hash_table_unref(collections->by_stack);
    g_string_chunk_free(collections->strings);
    entries_free(collections->names);
    g_hash_table_unref(collections->machines);
    g_free(collections);
}

const char *collections_keep(struct collections *collections, const char *text) {
    g_autofree char *printable = text_printable(text);

    return g_string_chunk_insert_const(collections->strings, printable);
}

char *collections_host(const struct collections *collections, const struct gc_subject *subject) {
    bool with_host = *subject->host && g_hash_table_size(collections->machines) > 1;

    return g_strconcat("", with_host ? " on " : NULL, subject->host, NULL);
}

static uint32_t number_machine(GHashTable *machines, uint64_t machine) {
    void *key = GSIZE_TO_POINTER(machine);

    if (!g_hash_table_contains(machines, key))
        g_hash_table_insert(machines, key, GUINT_TO_POINTER(g_hash_table_size(machines)));
    return GPOINTER_TO_UINT(g_hash_table_lookup(machines, key));
}

static struct gc_subject *find_subject(struct collections *collections,
                                       const struct profile_process *process) {
    struct gc_subject wanted = {process->pid, process->start_ns, profile_machine(process),
                                .runtime = "", .span = PROFILE_SPAN_EMPTY};
    struct gc_subject *subject = g_hash_table_lookup(collections->known, &wanted);

    if (!subject) {
        wanted.host = collections_keep(collections, process->host);
        wanted.machine_number = number_machine(collections->machines, wanted.machine);
        wanted.triggers = g_array_new(FALSE, FALSE, sizeof(struct trigger));
        subject = g_memdup2(&wanted, sizeof(wanted));
        g_hash_table_add(collections->known, subject);
        g_ptr_array_add(collections->subjects, subject);
    }
    if (process->exec_count >= subject->exec_count) {
        subject->exec_count = process->exec_count;
        subject->comm = collections_keep(collections, process->comm);
    }
    if (*process->runtime)
        subject->runtime = collections_keep(collections, process->runtime);
    return subject;
}

struct gc_subject *collections_subject(struct collections *collections,
                                       const struct profile_batch *batch, uint32_t thread) {
    uint32_t id = batch->threads[thread].process;
    GPtrArray *cache = collections->by_process;

    if (cache->len <= id)
        g_ptr_array_set_size(cache, (int)batch->n_processes);
    return cache->pdata[id]
               ?: (cache->pdata[id] = find_subject(collections, &batch->processes[id]));
}

static void follow(struct collections *collections, const struct profile_batch *batch) {
    if (batch->new_names)
        g_ptr_array_set_size(collections->by_process, 0);
    if (batch->new_stacks)
        g_hash_table_remove_all(collections->by_stack);
}

static void append_frames(GString *text, struct collections *collections,
                          const struct profile_batch *batch, uint32_t stack, bool managed) {
    for (size_t count = 0; stack && count < TRIGGER_FRAMES; stack = batch->stacks[stack].parent) {
        const struct profile_frame *frame = &batch->frames[batch->stacks[stack].frame];
        struct entry entry = {ENTRY_FUNCTION, batch->owners[frame->owner].name};

        if (frame->unnamed || (managed && !frame_is_managed(frame)))
            continue;
        g_string_append_printf(
            text, "%s%s", count++ ? " < " : "",
            entries_name(collections->names, entries_add(collections->names, &entry)));
    }
}

static const char *describe_stack(struct collections *collections,
                                  const struct profile_batch *batch, uint32_t stack) {
    const char *known = g_hash_table_lookup(collections->by_stack, GUINT_TO_POINTER(stack));

    if (known)
        return known;

    g_autoptr(GString) text = g_string_new(NULL);
    append_frames(text, collections, batch, stack, true);
    if (!text->len)
        append_frames(text, collections, batch, stack, false);
    known = collections_keep(collections, text->str);
    g_hash_table_insert(collections->by_stack, GUINT_TO_POINTER(stack), (void *)known);
    return known;
}

void collections_add_batch(struct collections *collections, const struct profile_batch *batch) {
    follow(collections, batch);
    for (const struct profile_sample *each = batch->samples;
         each < batch->samples + batch->n_samples; each++) {
        struct gc_subject *subject = collections_subject(collections, batch, each->thread);

        profile_span_include(&subject->span, each->time);
        if (each->kind == PROFILE_KIND_GC && each->count == 1)
            g_array_append_val(
                subject->triggers,
                ((struct trigger){each->time, describe_stack(collections, batch, each->stack)}));
    }
}

static void add_parts(struct collections *collections, struct gc_entry *entry,
                      GVariantIter *phases) {
    entry->first_part = collections->parts->len;
    for (struct gc_part part;
         g_variant_iter_next(phases, "(^&aytt)", &part.name, &part.start, &part.duration);
         entry->n_parts++) {
        part.name = collections_keep(collections, part.name);
        part.start = MIN(part.start, entry->duration);
        part.duration = MIN(part.duration, entry->duration - part.start);
        g_array_append_val(collections->parts, part);
    }
}

static void add_entry(struct collections *collections, struct gc_subject *subject,
                      const struct profile_thread *thread, const struct profile_record *record) {
    struct gc_entry entry = {subject, .start = record->time, .tid = thread->tid};
    g_autoptr(GVariantIter) phases = NULL;
    gboolean concurrent;

    g_variant_get(record->value, "(^&ay^&aytbtta(aytt))", &entry.kind, &entry.cause,
                  &entry.duration, &concurrent, &entry.before, &entry.after, &phases);
    entry.kind = collections_keep(collections, entry.kind);
    entry.cause = collections_keep(collections, entry.cause);
    entry.thread = collections_keep(collections, thread->name);
    entry.duration = MIN(entry.duration, DURATION_MAX_NS);
    entry.concurrent = concurrent;
    add_parts(collections, &entry, phases);
    profile_span_include(&subject->span, entry.start + entry.duration);
    g_array_append_val(collections->entries, entry);
}

void collections_add_record(struct collections *collections, const struct profile_batch *tables,
                            const struct profile_record *record) {
    follow(collections, tables);
    if (!record->thread || !(COLLECTIONS_RECORDS & 1U << record->kind))
        return;

    struct gc_subject *subject = collections_subject(collections, tables, record->thread);
    subject->watched = true;
    profile_span_include(&subject->span, record->time);
    if (record->kind == PROFILE_RECORD_COLLECTION) {
        add_entry(collections, subject, &tables->threads[record->thread], record);
        return;
    }

    const char *lack;
    uint64_t lost;
    g_variant_get(record->value, "(^&ayt)", &lack, &lost);
    subject->lost += lost;
    if (*lack)
        subject->lack = collections_keep(collections, lack);
}

static int by_start(const void *left, const void *right) {
    const struct gc_entry *a = left, *b = right;

    return ascending(a->start, b->start);
}

static int by_time(const void *left, const void *right) {
    const struct trigger *a = left, *b = right;

    return ascending(a->time, b->time);
}

/* Probes take the stack at the very end, so of those that lie in a pause, its own is the last. */
static const char *find_trigger(const struct gc_entry *entry) {
    const struct trigger *triggers = (const void *)entry->subject->triggers->data;
    uint64_t end = entry->start + entry->duration + TRIGGER_SLACK_NS;
    size_t low = bisect(entry->subject->triggers->len, i, triggers[i].time <= end);

    return low && triggers[low - 1].time >= entry->start && *triggers[low - 1].text
               ? triggers[low - 1].text
               : NULL;
}

void collections_finish(struct collections *collections) {
    g_array_sort(collections->entries, by_start);
    for (guint i = 0; i < collections->subjects->len; i++)
        g_array_sort(((struct gc_subject *)collections->subjects->pdata[i])->triggers, by_time);
    COLLECTIONS_FOR_EACH (entry, collections) {
        struct gc_subject *subject = entry->subject;
        uint64_t end = MAX(entry->start + entry->duration, subject->paused_until);

        if (entry->concurrent)
            continue;
        entry->trigger = find_trigger(entry);
        subject->n_pauses++;
        subject->paused_ns += end - MAX(entry->start, subject->paused_until);
        subject->paused_until = end;
    }
}

void collections_warn(const struct collections *collections) {
    size_t count = 0;

    for (guint i = 0; i < collections->subjects->len; i++) {
        const struct gc_subject *each = collections->subjects->pdata[i];

        if ((!each->lack && !each->lost) || count++ >= WARNINGS_MAX)
            continue;
        if (each->lack)
            log_line("warning: %s (pid %" PRIu32 "): %s", each->comm, each->pid, each->lack);
        if (each->lost)
            log_line("warning: %s (pid %" PRIu32 "): %" PRIu64
                     " collections were lost, because the daemon was behind",
                     each->comm, each->pid, each->lost);
    }
    if (count > WARNINGS_MAX)
        log_line(
            "warning: so for %zu more processes; `jitprof-report --gc --format json` lists all",
            count - WARNINGS_MAX);
}
