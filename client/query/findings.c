#include "client/query/findings.h"

#include <stdlib.h>

#include "lib/base/clock.h"

/*
 * While a large program settles, its most polymorphic functions are compiled a dozen times each.
 * So between these two counts, a loop has to stand out from the function of this rank.
 */
#define LOOP_COUNT_MIN 10
#define LOOP_COUNT_SURE 40
#define PEER_RANK 5
#define PEER_FACTOR 3

/* Hot code has at least this much time of its own, and this part of the whole. */
#define HOT_NS (100 * NS_PER_MS)
#define HOT_DIVISOR 100

const char *const finding_names[FINDING_COUNT] = {
    [FINDING_NONE] = "none",
    [FINDING_LOW_TIER] = "low_tier",
    [FINDING_RECOMPILED] = "recompiled",
    [FINDING_DEOPTIMIZED] = "deoptimization_loop",
};

static uint32_t turns(const struct tiers_row *owner) {
    return MAX(owner->compilations, owner->deoptimizations);
}

static int most_turns_first(const void *left, const void *right) {
    uint32_t a = turns(*(struct tiers_row *const *)left),
             b = turns(*(struct tiers_row *const *)right);

    return a > b ? -1 : a < b;
}

static uint64_t turns_of_a_loop(GPtrArray *owners) {
    g_ptr_array_sort(owners, most_turns_first);

    uint64_t peer = owners->len >= PEER_RANK ? turns(owners->pdata[PEER_RANK - 1]) : 0;
    return CLAMP(peer * PEER_FACTOR, LOOP_COUNT_MIN, LOOP_COUNT_SURE);
}

static enum finding judge(const struct tiers_row *owner, uint64_t loop, uint64_t cpu_ns) {
    if (turns(owner) >= loop)
        return owner->deoptimizations ? FINDING_DEOPTIMIZED : FINDING_RECOMPILED;
    /* What ends up optimized was only warming up. */
    if (owner->low_ns >= MAX(HOT_NS, cpu_ns / HOT_DIVISOR) &&
        owner->low_ns > owner->tier_ns[PROFILE_TIER_OPTIMIZED] &&
        owner->last_tier != PROFILE_TIER_OPTIMIZED)
        return FINDING_LOW_TIER;
    return FINDING_NONE;
}

/* A loop is worse the more often it turns, and the more time its function takes. */
static double weight(const struct findings_row *row) {
    const struct tiers_row *owner = row->owner;

    if (row->finding == FINDING_NONE)
        return (double)owner->ns;
    if (row->finding == FINDING_LOW_TIER)
        return (double)owner->low_ns;
    return (double)turns(owner) * (double)(owner->ns + NS_PER_MS);
}

static int worst_first(const void *left, const void *right) {
    const struct findings_row *a = left, *b = right;
    enum finding a_class = MIN(a->finding, FINDING_RECOMPILED);
    enum finding b_class = MIN(b->finding, FINDING_RECOMPILED);

    if (a_class != b_class)
        return a_class > b_class ? -1 : 1;
    if (weight(a) != weight(b))
        return weight(a) > weight(b) ? -1 : 1;
    return a->owner->entry < b->owner->entry ? -1 : a->owner->entry > b->owner->entry;
}

static int most_frequent_first(const void *left, const void *right) {
    const struct tiers_remark *a = left, *b = right;

    return a->count > b->count ? -1 : a->count < b->count;
}

/* It may well be hot, in an interpreter that does not name its frames. */
static bool is_unseen_and_stuck(const struct tiers_row *owner) {
    for (guint i = 0; !owner->sampled && i < owner->remarks->len; i++)
        if (g_array_index(owner->remarks, struct tiers_remark, i).kind ==
            PROFILE_REMARK_NOT_OPTIMIZABLE)
            return true;
    return false;
}

struct findings findings_compute(const struct query *query, uint64_t min_ns) {
    g_autoptr(GPtrArray) owners = tiers_rows(query->tiers);
    struct findings findings = {.rows = g_new(struct findings_row, owners->len + 1)};
    uint64_t loop = turns_of_a_loop(owners);

    for (guint i = 0; i < owners->len; i++) {
        const struct tiers_row *owner = owners->pdata[i];
        enum finding finding = judge(owner, loop, query->counters.weight);

        /* Remarks are about a whole process, so nothing says that they are in focus. */
        if (query->shape.focus && !owner->sampled)
            continue;
        if (finding == FINDING_NONE && owner->ns < min_ns && !is_unseen_and_stuck(owner)) {
            findings.hidden_rows++;
            findings.hidden_ns += owner->ns;
            continue;
        }
        g_array_sort(owner->remarks, most_frequent_first);
        findings.rows[findings.n_rows++] = (struct findings_row){owner, finding};
        findings.n_findings += finding != FINDING_NONE;
        findings.n_unseen += is_unseen_and_stuck(owner);
    }
    qsort(findings.rows, findings.n_rows, sizeof(*findings.rows), worst_first);
    return findings;
}

void findings_clear(struct findings *findings) {
    g_clear_pointer(&findings->rows, g_free);
}
