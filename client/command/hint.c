#include "client/command/hint.h"

#include <inttypes.h>

#include "lib/base/log.h"

/* A process is described anew when its hint comes or goes. The latest description holds. */
struct suspect {
    uint32_t pid;
    char *comm;
    char *hint;
    uint64_t time; /* of the first sample with this description */
};

struct hints {
    GHashTable *by_identity; /* borrows its values */
    GPtrArray *suspects;
    GArray *seen; /* of bool, by the id of a process in the present tables */
};

void hint_warn(uint32_t pid, const char *comm, const char *hint) {
    log_line("warning: %s (pid %" PRIu32 ") gives no names for its code. %s", comm, pid, hint);
}

static void suspect_free(void *data) {
    struct suspect *suspect = data;

    g_free(suspect->comm);
    g_free(suspect->hint);
    g_free(suspect);
}

struct hints *hints_new(void) {
    struct hints *hints = g_new(struct hints, 1);

    hints->by_identity = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    hints->suspects = g_ptr_array_new_with_free_func(suspect_free);
    hints->seen = g_array_new(false, true, sizeof(bool));
    return hints;
}

void hints_free(struct hints *hints) {
    if (!hints)
        return;
    g_hash_table_unref(hints->by_identity);
    g_ptr_array_unref(hints->suspects);
    g_array_unref(hints->seen);
    g_free(hints);
}

static void add_process(struct hints *hints, const struct profile_process *process, uint64_t time) {
    if (!*process->runtime && !*process->hint)
        return;

    g_autofree char *identity =
        g_strdup_printf("%" PRIu64 " %" PRIu32, profile_process_key(process), process->exec_count);
    struct suspect *suspect = g_hash_table_lookup(hints->by_identity, identity);
    if (!suspect) {
        suspect = g_new0(struct suspect, 1);
        g_ptr_array_add(hints->suspects, suspect);
        g_hash_table_insert(hints->by_identity, g_steal_pointer(&identity), suspect);
    }
    if (time < suspect->time)
        return;
    g_free(suspect->comm);
    g_free(suspect->hint);
    *suspect =
        (struct suspect){process->pid, g_strdup(process->comm), g_strdup(process->hint), time};
}

void hints_add(struct hints *hints, const struct profile_batch *batch) {
    if (batch->new_names)
        g_array_set_size(hints->seen, 0);
    g_array_set_size(hints->seen, batch->n_processes);

    for (size_t i = 0; i < batch->n_samples; i++) {
        uint32_t id = batch->threads[batch->samples[i].thread].process;
        bool *seen = &g_array_index(hints->seen, bool, id);

        if (id && !*seen)
            add_process(hints, &batch->processes[id], batch->samples[i].time);
        *seen = true;
    }
}

void hints_warn(const struct hints *hints) {
    g_autoptr(GHashTable) given = g_hash_table_new(g_str_hash, g_str_equal);

    for (size_t i = 0; i < hints->suspects->len; i++) {
        const struct suspect *suspect = hints->suspects->pdata[i];

        if (*suspect->hint && g_hash_table_add(given, suspect->hint))
            hint_warn(suspect->pid, suspect->comm, suspect->hint);
    }
}
