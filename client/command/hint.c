#include "client/command/hint.h"

#include <inttypes.h>

#include "lib/base/log.h"

/* A process is described anew when its hint comes or goes. That of its latest sample holds. */
struct suspect {
    uint32_t pid;
    const char *comm, *hint;
    uint64_t time;
};

/* A row of the present table of processes. A process can return to one that it had before. */
struct description {
    const char *comm, *hint; /* NULL until it has a sample */
    struct suspect *suspect; /* NULL if it has no runtime */
};

struct hints {
    GHashTable *by_identity; /* borrows its values */
    GPtrArray *suspects;
    GArray *descriptions;
    GStringChunk *texts;
};

void hint_warn(uint32_t pid, const char *comm, const char *hint) {
    log_line("warning: %s (pid %" PRIu32 ") gives no names for its code. %s", comm, pid, hint);
}

struct hints *hints_new(void) {
    struct hints *hints = g_new(struct hints, 1);

    hints->by_identity = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    hints->suspects = g_ptr_array_new_with_free_func(g_free);
    hints->descriptions = g_array_new(false, true, sizeof(struct description));
    hints->texts = g_string_chunk_new(0);
    return hints;
}

void hints_free(struct hints *hints) {
    if (!hints)
        return;
    g_hash_table_unref(hints->by_identity);
    g_ptr_array_unref(hints->suspects);
    g_array_unref(hints->descriptions);
    g_string_chunk_free(hints->texts);
    g_free(hints);
}

static struct description describe(struct hints *hints, const struct profile_process *process) {
    if (!*process->runtime && !*process->hint)
        return (struct description){"", ""};

    g_autofree char *identity =
        g_strdup_printf("%" PRIu64 " %" PRIu32, profile_process_key(process), process->exec_count);
    struct suspect *suspect = g_hash_table_lookup(hints->by_identity, identity);
    if (!suspect) {
        suspect = g_new0(struct suspect, 1);
        g_ptr_array_add(hints->suspects, suspect);
        g_hash_table_insert(hints->by_identity, g_steal_pointer(&identity), suspect);
    }
    return (struct description){g_string_chunk_insert_const(hints->texts, process->comm),
                                g_string_chunk_insert_const(hints->texts, process->hint), suspect};
}

void hints_add(struct hints *hints, const struct profile_batch *batch) {
    if (batch->new_names)
        g_array_set_size(hints->descriptions, 0);
    g_array_set_size(hints->descriptions, batch->n_processes);
    for (size_t i = 0; i < batch->n_samples; i++) {
        uint32_t id = batch->threads[batch->samples[i].thread].process;
        struct description *known = &g_array_index(hints->descriptions, struct description, id);
        uint64_t time = batch->samples[i].time;

        if (id && !known->hint)
            *known = describe(hints, &batch->processes[id]);
        if (known->suspect && time >= known->suspect->time)
            *known->suspect =
                (struct suspect){batch->processes[id].pid, known->comm, known->hint, time};
    }
}

void hints_warn(const struct hints *hints) {
    g_autoptr(GHashTable) given = g_hash_table_new(g_str_hash, g_str_equal);

    for (size_t i = 0; i < hints->suspects->len; i++) {
        const struct suspect *suspect = hints->suspects->pdata[i];

        if (*suspect->hint && g_hash_table_add(given, (char *)suspect->hint))
            hint_warn(suspect->pid, suspect->comm, suspect->hint);
    }
}
