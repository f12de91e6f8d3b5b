/* Random trees: folding recursion changes no function's time, and invents no call. */
#include <glib.h>
#include <string.h>

#include "client/query/calls.h"
#include "tests/unit/unit.h"

#define SEEDS 20
#define STACKS 500
#define DEPTH_MAX 60
#define FUNCTIONS 7

static bool made[FUNCTIONS][FUNCTIONS];

static void grow(struct calls *calls, guint seed, bool folds) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);

    calls_init(calls, folds);
    memset(made, 0, sizeof(made));
    for (int i = 0; i < STACKS; i++) {
        uint32_t node = 0, caller = 0;

        for (int left = g_rand_int_range(random, 1, DEPTH_MAX); left > 0; left--) {
            uint32_t entry = (caller * 2 + g_rand_int_range(random, 0, 2)) % FUNCTIONS;

            made[caller][entry] = true;
            node = calls_child(calls, node, (struct site){entry, g_rand_int_range(random, 1, 3)});
            caller = entry;
        }
        calls->nodes[node].ns += g_rand_int_range(random, 1, 100);
    }
}

START_TEST(folding_keeps_every_sum) {
    struct times before[FUNCTIONS] = {0}, after[FUNCTIONS] = {0};
    struct calls whole, folded;

    grow(&whole, _i, false);
    grow(&folded, _i, true);
    calls_sum(&whole, before);
    calls_sum(&folded, after);

    ck_assert_uint_lt(folded.n_nodes, whole.n_nodes);
    for (size_t i = 0; i < FUNCTIONS; i++) {
        ck_assert_uint_eq(after[i].total_ns, before[i].total_ns);
        ck_assert_mem_eq(after[i].self_tiers, before[i].self_tiers, sizeof(after[i].self_tiers));
    }
    for (uint32_t id = 1; id < folded.n_nodes; id++) {
        const struct call *node = &folded.nodes[id];

        ck_assert(made[folded.nodes[node->parent].site.entry][node->site.entry]);
    }
    calls_clear(&whole);
    calls_clear(&folded);
}

START_TEST(repeats_are_those_with_their_entry_above) {
    struct calls calls;

    grow(&calls, _i, _i % 2);
    for (uint32_t id = 1; id < calls.n_nodes; id++) {
        uint32_t above = calls.nodes[id].parent;

        while (above && calls.nodes[above].site.entry != calls.nodes[id].site.entry)
            above = calls.nodes[above].parent;
        ck_assert(calls.nodes[id].repeat == (above != 0));
    }
    calls_clear(&calls);
}

void unit_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, repeats_are_those_with_their_entry_above, 0, 2);
    tcase_add_loop_test(tests, folding_keeps_every_sum, 0, SEEDS);
}
