/* A tail must give what reading the whole segment anew gives, however the segment grows. */
#include "lib/profile/tail.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/profile/writer.h"
#include "tests/unit/unit.h"

#define ROUND UINT64_C(100) /* of time, with a flush at its end */
#define N_ROUNDS 24
#define SAMPLES 40
#define DEEP 900 /* fills the writer's tree every few rounds */

struct digest {
    uint64_t samples, hash, renamed, kernel;
};

static struct profile_file file;
static struct profile_writer *writer;
static struct profile_selection window;
static struct profile_tail *tail;
static GArray *frames;
static GRand *dice;

static void on_batch(void *context, const struct profile_batch *batch) {
    struct digest *digest = context;

    for (size_t i = 0; i < batch->n_samples; i++) {
        digest->samples++;
        digest->hash = digest->hash * 31 + batch->samples[i].time;
        for (uint32_t id = batch->samples[i].stack; id; id = batch->stacks[id].parent) {
            const char *name = batch->owners[batch->frames[batch->stacks[id].frame].owner].name;

            digest->hash = digest->hash * 31 + g_str_hash(name);
            digest->renamed += name[0] == 'r';
            digest->kernel += name[0] == 'k';
        }
    }
}

static uint32_t pick_frame(void) {
    return g_array_index(frames, uint32_t, g_rand_int_range(dice, 0, (int)frames->len));
}

static uint32_t new_frame(char prefix, unsigned round, enum profile_tier tier) {
    g_autofree char *name = g_strdup_printf("%c%u", prefix, round);

    return profile_writer_frame(writer,
                                &(struct profile_owner){name, "", .module = "", .build_id = ""},
                                &(struct profile_frame){.variant = "", .tier = tier});
}

static void write_round(unsigned round, size_t depth) {
    uint32_t process = profile_writer_process(
        writer,
        &(struct profile_process){
            .pid = 7, .comm = "", .exe = "", .cgroup = "", .runtime = "", .hint = "", .host = ""});
    uint32_t thread =
        profile_writer_thread(writer, &(struct profile_thread){process, round, "", .labels = ""});
    uint32_t frame = new_frame('f', round, PROFILE_TIER_JIT), stack[DEEP];

    g_array_append_val(frames, frame);
    for (unsigned i = 0; i < SAMPLES; i++) {
        for (size_t j = 0; j < depth; j++)
            stack[j] = pick_frame();
        stack[depth - 1] = new_frame('k', round, PROFILE_TIER_KERNEL);
        profile_writer_sample(writer, &(struct profile_sample){round * ROUND + i, 1, 1, thread},
                              stack, depth);
    }
    if (round % 3 == 0)
        profile_writer_rename(
            writer, &(struct profile_rename){pick_frame(),
                                             0,
                                             round * ROUND,
                                             {"renamed", "", .module = "", .build_id = ""},
                                             {.variant = ""}});
    ck_assert_int_eq(profile_writer_flush(writer), 0);
}

static void setup(void) {
    file = (struct profile_file){memfd_create("segment", 0), memfd_create("kernel", 0)};
    writer = profile_writer_new(file);
    profile_writer_set_wall_offset(writer, 0);
    window = (struct profile_selection){0};
    tail = profile_tail_new((struct profile_file){dup(file.fd), dup(file.kernel_fd)}, &window);
    frames = g_array_new(false, false, sizeof(uint32_t));
    dice = g_rand_new_with_seed(7);
}

static void teardown(void) {
    g_rand_free(dice);
    g_array_unref(frames);
    profile_tail_free(tail);
    profile_writer_free(writer);
    fd_close(&file.fd);
    fd_close(&file.kernel_fd);
}

static struct digest read_tail(int expected) {
    struct digest digest = {0};

    ck_assert_int_eq(profile_tail_read(tail, &(struct profile_visitor){on_batch, NULL, &digest}),
                     expected);
    return digest;
}

static uint64_t size_of_segment(void) {
    return (uint64_t)lseek(file.fd, 0, SEEK_END);
}

START_TEST(a_sliding_window_equals_a_fresh_read) {
    uint64_t renamed = 0;

    ck_assert_uint_eq(read_tail(0).samples, 0);
    for (unsigned round = 1; round <= N_ROUNDS; round++) {
        struct digest whole = {0};

        write_round(round, _i ? DEEP : 4);
        window.since = (MAX(round, 3) - 3) * ROUND + SAMPLES / 2;
        window.until = round * ROUND + SAMPLES / 2;
        ck_assert_int_eq(profile_read(file, &window,
                                      &(struct profile_visitor){on_batch, NULL, &whole},
                                      &(struct profile_damage){0}),
                         0);

        struct digest slid = read_tail(0);
        ck_assert_mem_eq(&slid, &whole, sizeof(whole));
        ck_assert(slid.samples && slid.kernel == slid.samples);
        renamed += slid.renamed;
    }
    ck_assert_uint_gt(renamed, 0);
}

START_TEST(what_the_window_has_passed_is_never_read_again) {
    for (unsigned round = 1; round <= N_ROUNDS; round++)
        write_round(round, 4);
    read_tail(0);

    g_autofree void *zeros = g_malloc0(size_of_segment());
    ck_assert_int_gt(pwrite(file.fd, zeros, size_of_segment(), 0), 0);
    write_round(N_ROUNDS + 1, 4);
    window.since = (N_ROUNDS + 1) * ROUND;
    ck_assert_uint_eq(read_tail(0).samples, SAMPLES);
}

START_TEST(a_block_in_the_writing_waits_and_a_damaged_one_ends_the_segment) {
    uint8_t last;

    write_round(1, 4);
    uint64_t size = size_of_segment();
    ck_assert(pread(file.fd, &last, 1, (off_t)size - 1) == 1 &&
              !ftruncate(file.fd, (off_t)size - 1));
    ck_assert_uint_eq(read_tail(0).samples, 0);
    ck_assert_int_eq(pwrite(file.fd, &last, 1, (off_t)size - 1), 1);
    ck_assert_uint_eq(read_tail(0).samples, SAMPLES);

    write_round(2, 4);
    ck_assert_int_eq(pwrite(file.fd, "damage", 6, (off_t)size), 6);
    ck_assert_uint_eq(read_tail(-EBADMSG).samples, SAMPLES);

    /* As eviction leaves it. */
    ck_assert_int_eq(ftruncate(file.fd, 0), 0);
    ck_assert_uint_eq(read_tail(0).samples, 0);
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, setup, teardown);
    tcase_add_loop_test(tests, a_sliding_window_equals_a_fresh_read, 0, 2);
    tcase_add_test(tests, what_the_window_has_passed_is_never_read_again);
    tcase_add_test(tests, a_block_in_the_writing_waits_and_a_damaged_one_ends_the_segment);
}
