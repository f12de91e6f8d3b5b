#include "lib/profile/overlap.h"

#include <string.h>
#include <xxhash.h>

#include "lib/base/clock.h"
#include "lib/profile/block.h"

/* The weights of one thread and kind in one minute. */
struct minute {
    uint64_t all, totals; /* admitted: in any form, and as totals */
    uint64_t all_left,
        totals_left;  /* of those from earlier profiles, what has not been met again */
    unsigned profile; /* for which the last two hold */
};

/* The keys are hashes. */
struct overlap {
    GHashTable *firsts; /* by sample or record, the first profile that had it */
    GHashTable *minutes;
    unsigned profile;
    uint64_t n_repeats;
};

G_STATIC_ASSERT(sizeof(void *) == sizeof(uint64_t));

struct overlap *overlap_new(void) {
    struct overlap overlap = {g_hash_table_new(NULL, NULL),
                              g_hash_table_new_full(NULL, NULL, NULL, g_free), 1};

    return g_memdup2(&overlap, sizeof(overlap));
}

void overlap_free(struct overlap *overlap) {
    if (!overlap)
        return;
    g_hash_table_unref(overlap->firsts);
    g_hash_table_unref(overlap->minutes);
    g_free(overlap);
}

bool overlap_may_be_within(int fd) {
    struct block_walk walk;
    unsigned n_notes = 0;

    if (block_walk_start(&walk, fd) < 0)
        return false;
    for (int step;
         (step = block_walk_step(&walk)) == BLOCK_STEP_BLOCK || step == BLOCK_STEP_SEGMENT;)
        n_notes += step == BLOCK_STEP_BLOCK && walk.block.type == BLOCK_NOTES;
    return n_notes > 1;
}

void overlap_next_profile(struct overlap *overlap) {
    overlap->profile++;
}

uint64_t overlap_count(const struct overlap *overlap) {
    return overlap->n_repeats;
}

static uint64_t hash_thread(const struct profile_process *process,
                            const struct profile_thread *thread) {
    const uint64_t words[] = {profile_machine(process), process->pid, process->start_ns,
                              process->exec_count, thread->tid};

    return XXH3_64bits_withSeed(thread->labels, strlen(thread->labels),
                                XXH3_64bits(words, sizeof(words)));
}

static void *key_of(uint64_t thread, uint64_t kind, uint64_t time, uint64_t content) {
    const uint64_t words[] = {thread, kind, time, content};

    return GSIZE_TO_POINTER(XXH3_64bits(words, sizeof(words)));
}

static bool is_repeat(struct overlap *overlap, void *key) {
    unsigned first = GPOINTER_TO_UINT(g_hash_table_lookup(overlap->firsts, key));

    if (!first)
        g_hash_table_insert(overlap->firsts, key, GUINT_TO_POINTER(overlap->profile));
    return first && first != overlap->profile;
}

static struct minute *find_minute(struct overlap *overlap, void *key) {
    struct minute *minute = g_hash_table_lookup(overlap->minutes, key);

    if (!minute) {
        minute = g_new0(struct minute, 1);
        g_hash_table_insert(overlap->minutes, key, minute);
    }
    if (minute->profile != overlap->profile)
        *minute = (struct minute){minute->all, minute->totals, minute->all, minute->totals,
                                  overlap->profile};
    return minute;
}

/* Takes up to `wanted` from *left. */
static uint64_t take(uint64_t *left, uint64_t wanted) {
    uint64_t taken = MIN(*left, wanted);

    *left -= taken;
    return taken;
}

bool overlap_admit_sample(struct overlap *overlap, const struct profile_process *process,
                          const struct profile_thread *thread, uint64_t wall_offset,
                          struct profile_sample *sample) {
    uint64_t who = hash_thread(process, thread), weight = sample->weight;
    bool is_total = !wall_offset && sample->time % NS_PER_MINUTE == 0;
    struct minute *minute = find_minute(
        overlap, key_of(who, sample->kind, (sample->time + wall_offset) / NS_PER_MINUTE, 0));
    uint64_t known;

    if (is_total) {
        known = take(&minute->all_left, weight);
    } else {
        known = is_repeat(overlap, key_of(who, sample->kind, sample->time, weight))
                    ? weight
                    : take(&minute->totals_left, weight);
        take(&minute->all_left, known);
    }
    minute->all += weight - known;
    minute->totals += is_total ? weight - known : 0;
    if (!known)
        return true;

    uint32_t n_known = (uint32_t)((unsigned __int128)sample->count * known / weight);
    overlap->n_repeats += n_known;
    sample->count -= n_known;
    sample->weight -= known;
    return sample->weight > 0;
}

bool overlap_admit_record(struct overlap *overlap, const struct profile_process *process,
                          const struct profile_thread *thread,
                          const struct profile_record *record) {
    uint64_t content =
        XXH3_64bits(g_variant_get_data(record->value), g_variant_get_size(record->value));

    return !is_repeat(overlap, key_of(hash_thread(process, thread),
                                      PROFILE_KIND_COUNT + record->kind, record->time, content));
}
