#include "lib/profile/selection.h"

#include <errno.h>

#include "tests/unit/unit.h"

static const struct {
    const char *json;
    bool matches;
} cases[] = {
    {"{}", true},
    {"{\"pids\": [7, 42]}", true},
    {"{\"pids\": [43]}", false},
    {"{\"pids\": []}", false},
    {"{\"comms\": [\"a-name-cut-shor\"]}", true},
    {"{\"comms\": [\"a-name-cut-short-by-the-kernel\"]}", true},
    {"{\"comms\": [\"a-name\"]}", false},
    {"{\"exes\": [\"node\"]}", true},
    {"{\"exes\": [\"/usr/bin/node\"]}", true},
    {"{\"exes\": [\"bin/node\", \"ode\", \"/node\"]}", false},
    {"{\"cgroups\": [\"/\"]}", true},
    {"{\"cgroups\": [\"/web/\"]}", true},
    {"{\"cgroups\": [\"/web/front\"]}", true},
    {"{\"cgroups\": [\"/we\", \"/web/front/one\", \"/front\", \"\"]}", false},
    {"{\"threads\": [\"worker\"]}", true},
    {"{\"threads\": [\"43\"]}", true},
    {"{\"threads\": [\"42\", \"work\"]}", false},
    {"{\"labels\": [\"route=/a=b\"]}", true},
    {"{\"labels\": [\"route=/a\", \"route=\", \"oute=/a=b\"]}", false},
    {"{\"labels\": [\"route=/a=b\", \"tenant=six\", \"tenant=one\"]}", true},
    {"{\"labels\": [\"route=/other\", \"tenant=one\"]}", false},
    {"{\"labels\": [\"route=/a=b\", \"tenant=six\"]}", false},
    {"{\"labels\": [\"route=/a=b\\ntenant=one\"]}", false},
    {"{\"labels\": []}", false},
    {"{\"recording\": 9}", true},
    {"{\"recording\": 8}", false},
    {"{\"pids\": [42], \"threads\": [\"other\"]}", false},
};

static const char *const refused[] = {
    "null",
    "[]",
    "{\"pid\": [1]}",
    "{\"pids\": 1}",
    "{\"pids\": [-1]}",
    "{\"pids\": [4294967296]}",
    "{\"pids\": [1], \"comms\": [\"a\", 2]}",
    "{\"exes\": \"a\"}",
    "{\"exes\": [\"a\\\\000b\"]}",
    "{\"since\": \"1\"}",
};

static int parse(const char *text, struct profile_selection *selection) {
    json_auto_t *json = json_loads(text, JSON_DECODE_ANY, NULL);

    ck_assert_ptr_nonnull(json);
    return profile_selection_from_json(json, selection);
}

START_TEST(matching) {
    const struct profile_process process = {
        .pid = 42, .comm = "a-name-cut-shor", .exe = "/usr/bin/node", .cgroup = "/web/front"};
    const struct profile_thread thread = {.tid = 43,
                                          .name = "worker",
                                          .recordings = {1, 2, 3, 9},
                                          .labels = "route=/a=b\ntenant=one\n"};
    struct profile_selection selection;

    ck_assert_int_eq(parse(cases[_i].json, &selection), 0);
    ck_assert(profile_selection_has_thread(&selection, &process, &thread) == cases[_i].matches);
    profile_selection_clear(&selection);
}

START_TEST(since_is_inclusive_and_until_is_not) {
    const struct profile_selection selection = {.since = 10, .until = 20};

    ck_assert(!profile_selection_overlaps(&selection, (struct profile_span){0, 9}));
    ck_assert(profile_selection_overlaps(&selection, (struct profile_span){0, 10}));
    ck_assert(profile_selection_overlaps(&selection, (struct profile_span){19, 30}));
    ck_assert(!profile_selection_overlaps(&selection, (struct profile_span){20, 30}));
    ck_assert(!profile_selection_overlaps(&(struct profile_selection){0}, PROFILE_SPAN_EMPTY));
}

START_TEST(any_bytes_travel) {
    char *names[] = {"caf\xe9", "back\\", "\"\n\\101 ", "", NULL};
    const struct profile_selection sent = {.exes = names, .recording = UINT64_MAX, .until = 5};
    json_auto_t *json = profile_selection_to_json(&sent);
    struct profile_selection got;

    ck_assert_int_eq(profile_selection_from_json(json, &got), 0);
    ck_assert(g_strv_equal((const char *const *)got.exes, (const char *const *)names));
    ck_assert(!got.pids && !got.comms && got.recording == UINT64_MAX && got.until == 5);
    profile_selection_clear(&got);
}

START_TEST(bad_json_is_refused) {
    struct profile_selection selection = {.since = 1};

    ck_assert_int_eq(parse(refused[_i], &selection), -EINVAL);
    ck_assert(selection.since == 1 && !selection.pids);
}

void unit_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, matching, 0, G_N_ELEMENTS(cases));
    tcase_add_test(tests, since_is_inclusive_and_until_is_not);
    tcase_add_test(tests, any_bytes_travel);
    tcase_add_loop_test(tests, bad_json_is_refused, 0, G_N_ELEMENTS(refused));
}
