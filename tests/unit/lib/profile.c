/* Sound profiles: what is written is what is read, selected, copied and added up. */
#include <errno.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/profile/block.h"
#include "lib/profile/rewrite.h"
#include "tests/unit/lib/script.h"
#include "tests/unit/unit.h"

#define N_SEEDS 12
#define MINUTE (60 * NS_PER_S)

static const struct profile_span always = {0, UINT64_MAX};
static const struct profile_selection everything;

/* Frees both. They are too long to print. */
static void assert_same(char *found, char *expected) {
    ck_assert_msg(g_str_equal(found, expected), "read %zu bytes of text, expected %zu",
                  strlen(found), strlen(expected));
    g_free(found);
    g_free(expected);
}

static struct script *write_script(uint32_t seed, bool with_side_file) {
    struct script *script = script_new(seed, with_side_file);

    for (unsigned i = 0; i < 6; i++) {
        script_add_samples(script, 1 + 30 * i);
        script_add_renames(script, script->writer, seed % 4 * i);
        ck_assert_int_eq(profile_writer_flush(script->writer), 0);
    }
    return script;
}

/* Whether a word is anywhere in a file, compressed or not. */
static bool mentions(int fd, const char *word) {
    struct block_walk walk;
    bool found = false;

    ck_assert_int_eq(block_walk_start(&walk, fd), 0);
    for (int step; (step = block_walk_step(&walk)) != BLOCK_STEP_END;) {
        g_autofree uint8_t *body = NULL;
        struct columns_in in;

        if (step == BLOCK_STEP_SEGMENT)
            continue;
        ck_assert_int_eq(block_load(&walk, &body, &in), 0);
        found |= memmem(body, walk.block.body_size, word, strlen(word)) != NULL;
    }
    return found;
}

static uint32_t define_thread(struct profile_writer *writer) {
    struct profile_process process = {
        .comm = "", .exe = "", .cgroup = "", .runtime = "", .hint = ""};

    return profile_writer_thread(
        writer,
        &(struct profile_thread){profile_writer_process(writer, &process), 1, "", .labels = ""});
}

static uint32_t define_frame(struct profile_writer *writer, const char *name, uint32_t line) {
    return profile_writer_frame(writer, &(struct profile_owner){name, "", 0, 0, "", ""},
                                &(struct profile_frame){.line = line, .variant = ""});
}

START_TEST(round_trip) {
    struct script *script = write_script(_i, _i % 2);

    assert_same(script_read(script->file, NULL, NULL), script_expect(script, 0, always, true));
    script_free(script);
}

START_TEST(selection_and_copy) {
    struct script *script = write_script(_i, _i % 2);
    uint32_t pid = SCRIPT_PID + _i % 3;
    struct profile_selection selection = {
        .pids = g_array_append_val(g_array_new(FALSE, FALSE, sizeof(pid)), pid),
        .since = SCRIPT_WALL_OFFSET + script->time - 20000 * (_i + 2),
        .until = SCRIPT_WALL_OFFSET + script->time - 9000 * _i};
    struct profile_span span = {selection.since, selection.until - 1};
    auto_close int out = script_file(NULL, 0);
    struct profile_damage damage = {0};
    uint64_t n = 0;

    assert_same(script_read(script->file, &selection, NULL),
                script_expect(script, pid, span, true));
    ck_assert_int_eq(profile_copy(script->file, &selection, true, out, &n, &damage), 0);
    ck_assert_uint_gt(n, 0);
    assert_same(script_read((struct profile_file){out, -1}, NULL, NULL),
                script_expect(script, pid, span, true));
    for (unsigned i = 0; i < SCRIPT_THREADS / 2; i++) {
        g_autofree char *comm = g_strdup_printf("comm%u", i);

        ck_assert(mentions(out, comm) == (SCRIPT_PID + i == pid));
    }
    profile_selection_clear(&selection);
    script_free(script);
}

START_TEST(kernel_names_stay_in_the_side_file) {
    struct script *script = write_script(_i, true);
    struct profile_file alone = {script->file.fd, -1};
    auto_close int out = script_file(NULL, 0);
    uint64_t n = 0;

    ck_assert(mentions(script->file.kernel_fd, "secret") && !mentions(alone.fd, "secret"));
    assert_same(script_read(alone, NULL, NULL), script_expect(script, 0, always, false));
    ck_assert_int_eq(profile_copy(alone, &everything, true, out, &n, &(struct profile_damage){0}),
                     0);
    assert_same(script_read((struct profile_file){out, -1}, NULL, NULL),
                script_expect(script, 0, always, false));
    script_free(script);
}

START_TEST(renames_can_follow_rewrites) {
    struct script *script = write_script(_i, false);

    for (unsigned round = 0; round < 3; round++) {
        struct profile_writer *appendix = profile_writer_new_appendix();
        struct profile_rewrite rewrite = {.from = script->file,
                                          .to = {script_file(NULL, 0), -1},
                                          .selection = &everything,
                                          .keeps_origins = true};

        ck_assert_int_eq(profile_rewrite(&rewrite), 0);
        close(script->file.fd);
        script->file = rewrite.to;
        script_add_renames(script, appendix, 5);
        ck_assert_int_eq(profile_writer_append(appendix, script->file.fd), 0);
        profile_writer_free(appendix);
        assert_same(script_read(script->file, NULL, NULL), script_expect(script, 0, always, true));
    }
    script_free(script);
}

START_TEST(profiles_can_be_joined) {
    struct script *one = write_script(1, false);
    struct script *other = write_script(2, false);
    g_autoptr(GByteArray) bytes = script_bytes(other->file.fd);
    g_autofree char *first = script_expect(one, 0, always, true);
    g_autofree char *second = script_expect(other, 0, always, true);
    auto_close int out = script_file(NULL, 0);
    uint64_t n = 0;

    ck_assert_int_eq(fd_write_all(one->file.fd, bytes->data, bytes->len), 0);
    assert_same(script_read(one->file, NULL, NULL), g_strconcat(first, second, NULL));
    ck_assert_int_eq(
        profile_copy(one->file, &everything, true, out, &n, &(struct profile_damage){0}), 0);
    assert_same(script_read((struct profile_file){out, -1}, NULL, NULL),
                g_strconcat(first, second, NULL));
    script_free(one);
    script_free(other);
}

START_TEST(a_note_alone_is_a_profile) {
    struct script *source = write_script(1, false);
    struct script *saved = script_new(0, false);
    uint64_t n = 0;

    ck_assert_int_eq(profile_copy(source->file, &(struct profile_selection){.until = 1}, true,
                                  saved->file.fd, &n, &(struct profile_damage){0}),
                     0);
    ck_assert_uint_eq(n, 0);
    profile_writer_note(saved->writer, "{\"a\": 1}");
    ck_assert_int_eq(profile_writer_flush(saved->writer), 0);
    assert_same(script_read(saved->file, NULL, NULL), g_strdup("note {\"a\": 1}\n"));
    script_free(source);
    script_free(saved);
}

START_TEST(equal_definitions_share_an_id) {
    struct script *script = script_new(0, false);
    g_autofree char *long_name = g_strnfill(PROFILE_NAME_MAX + 9, 'x');

    for (unsigned round = 0; round < 2; round++)
        for (uint32_t i = 1; i <= 5000; i++)
            g_assert_cmpuint(define_frame(script->writer, i % 2 ? "a" : "b", i), ==, i);

    uint32_t id = define_frame(script->writer, long_name, 0);
    long_name[PROFILE_NAME_MAX] = 0;
    ck_assert_uint_eq(define_frame(script->writer, long_name, 0), id);
    script_free(script);
}

struct tally {
    uint64_t rows, count, cpu_ns, restarts, most_stacks;
    uint64_t digest; /* of each sample's lines, weighted by its count */
    struct profile_span span;
    uint8_t end;
};

static void tally_batch(void *context, const struct profile_batch *batch) {
    struct tally *tally = context;

    tally->restarts += batch->new_stacks;
    tally->most_stacks = MAX(tally->most_stacks, batch->n_stacks);
    for (size_t i = 0; i < batch->n_samples; i++) {
        const struct profile_sample *sample = &batch->samples[i];
        uint64_t digest = 0;

        for (uint32_t id = sample->stack; id; id = batch->stacks[id].parent)
            digest = digest * 31 + batch->frames[batch->stacks[id].frame].line;
        tally->digest += digest * sample->count;
        tally->rows++;
        tally->count += sample->count;
        tally->cpu_ns += sample->weight;
        tally->end = sample->end;
        profile_span_include(&tally->span, sample->time);
    }
}

static struct tally tally_of(struct profile_file file, const struct profile_selection *selection) {
    struct tally tally = {.span = PROFILE_SPAN_EMPTY};
    struct profile_visitor visitor = {.batch = tally_batch, .context = &tally};
    struct profile_damage damage = {0};

    ck_assert_int_eq(profile_read(file, selection, &visitor, &damage), 0);
    ck_assert_uint_eq(damage.torn_bytes + damage.damaged_bytes, 0);
    return tally;
}

START_TEST(varied_stacks_restart_the_tree) {
    const size_t depth = _i ? 700 : 4; /* so that either of the tree's caps is met */
    const uint64_t n_samples = _i ? 1500 : 200000;
    struct script *script = script_new(1, false);
    struct profile_sample sample = {.count = 1, .thread = define_thread(script->writer)};
    uint32_t frames[700];
    uint64_t all = 0, last = 0;

    for (uint32_t i = 1; i <= 100; i++)
        define_frame(script->writer, "f", i);
    for (; sample.time < n_samples; sample.time++) {
        last = 0;
        for (size_t i = depth; i--;)
            last = last * 31 + (frames[i] = g_rand_int_range(script->random, 1, 101));
        all += last;
        profile_writer_sample(script->writer, &sample, frames, depth);
        g_assert_cmpuint(profile_writer_memory(script->writer), <, 3 << 20);
    }
    ck_assert_int_eq(profile_writer_flush(script->writer), 0);

    struct tally tally = tally_of(script->file, &everything);
    ck_assert_uint_gt(tally.restarts, 2);
    ck_assert_uint_eq(tally.count, n_samples);
    ck_assert_uint_eq(tally.digest, all);
    tally = tally_of(script->file, &(struct profile_selection){.since = tally.span.last});
    ck_assert_uint_eq(tally.digest, last);
    script_free(script);
}

START_TEST(ids_outlast_the_writers_memory_of_frames) {
    const uint32_t n_frames = 120000;
    struct script *script = script_new(1, false);
    struct profile_sample sample = {.count = 1, .thread = define_thread(script->writer)};
    uint32_t frames[2] = {define_frame(script->writer, "f", 1)};
    uint64_t all = 0;

    for (uint32_t line = 1; line <= n_frames; line++) {
        frames[1] = define_frame(script->writer, "f", line);
        profile_writer_sample(script->writer, &sample, frames, 2);
        all += line * 31 + 1;
    }
    ck_assert_uint_eq(profile_writer_count_frames(script->writer), n_frames);
    ck_assert_uint_lt(profile_writer_memory(script->writer), 3 << 20);
    ck_assert_int_eq(profile_writer_flush(script->writer), 0);
    ck_assert_uint_eq(tally_of(script->file, &everything).digest, all);
    script_free(script);
}

START_TEST(a_deep_stack_keeps_its_innermost_frames) {
    struct script *script = script_new(1, false);
    struct profile_sample sample = {.count = 1, .thread = define_thread(script->writer)};
    g_autofree uint32_t *frames = g_new(uint32_t, PROFILE_DEPTH_MAX + 1);

    for (size_t i = 0; i <= PROFILE_DEPTH_MAX; i++)
        frames[i] = define_frame(script->writer, "f", i == 0 ? 5 : i == 1 ? 7 : 0);
    profile_writer_sample(script->writer, &sample, frames, PROFILE_DEPTH_MAX + 1);
    ck_assert_int_eq(profile_writer_flush(script->writer), 0);

    struct tally tally = tally_of(script->file, &everything);
    ck_assert_uint_eq(tally.digest, 7);
    ck_assert_uint_eq(tally.end, PROFILE_END_DEPTH_LIMIT);
    script_free(script);
}

START_TEST(renames_cannot_grow_the_reader_without_end) {
    struct script *script = script_new(1, false);
    struct profile_sample sample = {.count = 1, .thread = define_thread(script->writer)};
    struct profile_rename rename = {.owner = {"", "", 0, 0, "", ""},
                                    .as = {.line = 9, .variant = ""}};
    uint32_t frames[1000];

    for (size_t i = 0; i < G_N_ELEMENTS(frames); i++)
        frames[i] = define_frame(script->writer, "f", i == 0);
    for (unsigned i = 0; i < 3000; i++) {
        sample.time = i % 2;
        profile_writer_sample(script->writer, &sample, frames, G_N_ELEMENTS(frames));
    }
    rename.frame = frames[0];
    profile_writer_rename(script->writer, &rename);
    ck_assert_int_eq(profile_writer_flush(script->writer), 0);

    struct tally tally = tally_of(script->file, &everything);
    ck_assert_uint_eq(tally.digest, 1500 * 9 + 1500 * 1);
    ck_assert_uint_lt(tally.most_stacks, 1100000);
    script_free(script);
}

START_TEST(totals_add_up_by_minute) {
    struct script *script = script_new(1, false);
    struct profile_sample sample = {
        .weight = 7, .count = 1, .thread = define_thread(script->writer)};
    uint32_t frames[] = {define_frame(script->writer, "a", 1),
                         define_frame(script->writer, "b", 2)};
    auto_close int out = script_file(NULL, 0);
    struct profile_rewrite rewrite = {
        .from = script->file, .to = {out, -1}, .selection = &everything, .totals = true};

    for (unsigned i = 0; sample.time < 3 * MINUTE; i++, sample.time += 5 * NS_PER_MS)
        profile_writer_sample(script->writer, &sample, frames, 1 + i % 2);
    ck_assert_int_eq(profile_writer_flush(script->writer), 0);
    ck_assert_int_eq(profile_rewrite(&rewrite), 0);

    struct tally before = tally_of(script->file, &everything);
    struct tally after = tally_of(rewrite.to, &everything);
    ck_assert_uint_eq(after.rows, 3 * 2);
    ck_assert(after.count == 36000 && after.cpu_ns == 7 * 36000 && after.digest == before.digest);
    ck_assert_uint_eq(after.span.last, SCRIPT_WALL_OFFSET + 2 * MINUTE);

    rewrite.size_limit = 100;
    ck_assert_int_eq(profile_rewrite(&rewrite), -ENOSPC);
    script_free(script);
}

START_TEST(times_are_read_as_wall_times) {
    auto_close int fd = script_file(NULL, 0);
    struct profile_writer *writer = profile_writer_new((struct profile_file){fd, -1});
    uint64_t before = clock_read(CLOCK_REALTIME);

    profile_writer_sample(
        writer, &(struct profile_sample){.time = clock_now(), .thread = define_thread(writer)},
        NULL, 0);
    ck_assert_int_eq(profile_writer_flush(writer), 0);

    uint64_t time = tally_of((struct profile_file){fd, -1}, &everything).span.first;
    ck_assert(time > before - MINUTE && time <= clock_read(CLOCK_REALTIME));
    ck_assert_uint_eq(profile_writer_span(writer).first, time);
    profile_writer_free(writer);
}

void unit_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, round_trip, 0, N_SEEDS);
    tcase_add_loop_test(tests, selection_and_copy, 0, N_SEEDS);
    tcase_add_loop_test(tests, kernel_names_stay_in_the_side_file, 0, 4);
    tcase_add_loop_test(tests, renames_can_follow_rewrites, 0, 4);
    tcase_add_test(tests, profiles_can_be_joined);
    tcase_add_test(tests, a_note_alone_is_a_profile);
    tcase_add_test(tests, equal_definitions_share_an_id);
    tcase_add_test(tests, ids_outlast_the_writers_memory_of_frames);
    tcase_add_loop_test(tests, varied_stacks_restart_the_tree, 0, 2);
    tcase_add_test(tests, a_deep_stack_keeps_its_innermost_frames);
    tcase_add_test(tests, renames_cannot_grow_the_reader_without_end);
    tcase_add_test(tests, totals_add_up_by_minute);
    tcase_add_test(tests, times_are_read_as_wall_times);
}
