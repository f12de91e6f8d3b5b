#include "client/push/outbox.h"

#include <inttypes.h>

#include "client/command/times.h"
#include "lib/base/log.h"
#include "lib/base/order.h"

#define REFUSALS_BEFORE_ASIDE 3
#define STRIKES_MAX 10
#define STRIKES_WHEN_FULL 2
#define ASIDE_MAX 64
#define DOUBLINGS 6

static bool is_aside(const struct part *part) {
    return part->refusals >= REFUSALS_BEFORE_ASIDE;
}

bool outbox_wants_more(const struct state *state) {
    for (guint i = 0; i < state->outbox->len; i++)
        if (!is_aside(&g_array_index(state->outbox, struct part, i)))
            return false;
    return state->outbox->len < ASIDE_MAX;
}

/* New parts come first. Those that have stepped aside take turns. */
static int compare_parts(const void *left, const void *right) {
    const struct part *a = left, *b = right;
    int turn_a = is_aside(a) ? a->refusals : 0, turn_b = is_aside(b) ? b->refusals : 0;

    return ascending(turn_a, turn_b) ?: ascending(a->id, b->id);
}

const struct part *outbox_next(struct state *state) {
    g_array_sort(state->outbox, compare_parts);
    return &g_array_index(state->outbox, struct part, 0);
}

int outbox_settle(struct state *state, const struct answer *answer) {
    struct part *parts = (void *)state->outbox->data;

    if (answer->verdict == VERDICT_UNAVAILABLE)
        return 0;
    if (answer->verdict == VERDICT_REFUSED) {
        parts->refusals++;
        parts->strikes += parts->overtaken;
        parts->overtaken = false;
        if (parts->strikes < (state->outbox->len < ASIDE_MAX ? STRIKES_MAX : STRIKES_WHEN_FULL))
            return state_save(state);
    }

    if (answer->verdict == VERDICT_TAKEN) {
        state->sent_samples += parts->samples;
        for (guint i = 1; i < state->outbox->len; i++)
            parts[i].overtaken = is_aside(&parts[i]);
    } else {
        g_autofree char *when = times_format(parts->time);

        state->refused_samples += parts->samples;
        log_line("warning: %" PRId64 " samples of %s are dropped (%" PRId64 " in all), since the "
                 "server will not take them: %s",
                 parts->samples, when, state->refused_samples, answer->cause);
    }

    int result = state_remove_part(state);
    return result < 0 ? result : 1;
}

uint64_t outbox_backoff(unsigned failures, uint64_t most) {
    uint64_t pause = most >> (failures > DOUBLINGS ? 0 : DOUBLINGS + 1 - failures);

    /* Or a whole fleet would come back at the same moment. */
    return (uint64_t)((double)pause * g_random_double_range(0.5, 1));
}
