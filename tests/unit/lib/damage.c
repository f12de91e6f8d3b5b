/* Profiles that are cut, damaged, malformed, or from a later release. */
#include <errno.h>
#include <unistd.h>
#include <xxhash.h>

#include "lib/base/fd.h"
#include "lib/profile/block.h"
#include "lib/profile/survey.h"
#include "tests/unit/lib/script.h"
#include "tests/unit/unit.h"

#define N_FLUSHES 3
#define SAMPLES_PER_FLUSH 5

static const struct profile_span always = {0, UINT64_MAX};
static const struct profile_selection everything;

static struct script *script;
static GByteArray *sound;
static size_t flush_ends[N_FLUSHES + 1];
static char *texts[N_FLUSHES + 1]; /* what is read up to each of those */

static void set_up(void) {
    script = script_new(1, false);
    texts[0] = g_strdup("");
    for (size_t i = 1; i <= N_FLUSHES; i++) {
        script_add_samples(script, SAMPLES_PER_FLUSH);
        ck_assert_int_eq(profile_writer_flush(script->writer), 0);
        flush_ends[i] = lseek(script->file.fd, 0, SEEK_CUR);
        texts[i] = script_expect(script, 0, always, true);
    }
    sound = script_bytes(script->file.fd);
}

static void tear_down(void) {
    for (size_t i = 0; i <= N_FLUSHES; i++)
        g_free(texts[i]);
    g_byte_array_unref(sound);
    script_free(script);
}

static const char *text_before(size_t offset) {
    size_t i = N_FLUSHES;

    while (flush_ends[i] > offset)
        i--;
    return texts[i];
}

static void ignore_batch(void *context, const struct profile_batch *batch) {
}

static int result_of(int fd) {
    return profile_read((struct profile_file){fd, -1}, &everything,
                        &(struct profile_visitor){ignore_batch}, &(struct profile_damage){0});
}

static char *read_bytes(const void *data, size_t size, struct profile_damage *damage) {
    auto_close int fd = script_file(data, size);

    return script_read((struct profile_file){fd, -1}, NULL, damage);
}

/* The same blocks under fresh checksums, after `change` has had each body. */
static GByteArray *rebuild(void (*change)(struct block_header *, GByteArray *body)) {
    GByteArray *out = g_byte_array_new();
    struct block_walk walk;

    block_put_segment_header(out, 0);
    g_assert_true(block_walk_start(&walk, script->file.fd) == 0);
    for (block_walk_step(&walk); block_walk_step(&walk) == BLOCK_STEP_BLOCK;) {
        uint8_t *data = NULL;
        struct columns_in in;

        g_assert_true(block_load(&walk, &data, &in) == 0);
        g_autoptr(GByteArray) body = g_byte_array_new_take(data, walk.block.body_size);
        change(&walk.block, body);
        g_assert_true(block_put(out, walk.block, body) == 0);
    }
    return out;
}

START_TEST(every_truncation) {
    for (size_t size = sizeof(((struct segment_header *)0)->magic); size <= sound->len; size++) {
        auto_close int fd = script_file(sound->data, size);
        struct profile_damage damage;
        struct profile_survey survey;
        g_autofree char *text = script_read((struct profile_file){fd, -1}, NULL, &damage);

        ck_assert(g_str_equal(text, text_before(size)) && !damage.damaged_bytes);
        ck_assert_int_eq(profile_survey(fd, &survey), 0);
        ck_assert_uint_eq(survey.sound_size + damage.torn_bytes, size);
    }
}

START_TEST(every_damaged_byte) {
    for (size_t at = sizeof(((struct segment_header *)0)->magic); at < sound->len; at++) {
        uint8_t flip = g_rand_int_range(script->random, 1, 256);
        struct profile_damage damage;

        sound->data[at] ^= flip;
        g_autofree char *text = read_bytes(sound->data, sound->len, &damage);
        sound->data[at] ^= flip;
        ck_assert(g_str_equal(text, text_before(at)));
        ck_assert_uint_ge(damage.damaged_bytes, sound->len - at);
    }
}

static void scramble(struct block_header *header, GByteArray *body) {
    if (g_rand_int_range(script->random, 0, 8) == 0)
        body->data[g_rand_int_range(script->random, 0, (int)body->len)] =
            g_rand_int(script->random) >> g_rand_int_range(script->random, 24, 32);
    if (g_rand_int_range(script->random, 0, 60) == 0)
        header->n_samples += g_rand_int(script->random) >> g_rand_int_range(script->random, 0, 32);
    if (g_rand_int_range(script->random, 0, 60) == 0)
        header->flags ^= BLOCK_RESTARTS;
}

/* script_read() checks that all that it is given is in range. */
START_TEST(malformed_bodies_with_sound_checksums) {
    unsigned n_refused = 0;

    script_add_renames(script, script->writer, 5);
    profile_writer_note(script->writer, "{}");
    ck_assert_int_eq(profile_writer_flush(script->writer), 0);
    for (unsigned i = 0; i < 2000; i++) {
        g_autoptr(GByteArray) bytes = rebuild(scramble);
        auto_close int fd = script_file(bytes->data, bytes->len);
        auto_close int out = script_file(NULL, 0);
        struct profile_damage damage;
        uint64_t n = 0;

        g_free(script_read((struct profile_file){fd, -1}, NULL, &damage));
        n_refused += damage.damaged_bytes > 0;
        ck_assert_int_eq(
            profile_copy((struct profile_file){fd, -1}, &everything, true, out, &n, &damage), 0);
        g_free(script_read((struct profile_file){out, -1}, NULL, NULL));
    }
    ck_assert(n_refused > 200 && n_refused < 1800);
}

START_TEST(a_small_file_cannot_take_much_memory) {
    g_autoptr(GByteArray) body = g_byte_array_new();
    uint8_t head[2 * VARINT_SIZE_MAX];
    const size_t n_rows = 8 << 20;
    struct profile_damage damage;

    g_byte_array_append(body, head,
                        varint_put(varint_put(head, COLUMN_PROCESS_PID), n_rows) - head);
    g_autofree uint8_t *zeros = g_malloc0(n_rows);
    g_byte_array_append(body, zeros, n_rows);

    g_autoptr(GByteArray) bytes = g_byte_array_new();
    block_put_segment_header(bytes, 0);
    ck_assert_int_eq(block_put(bytes, (struct block_header){.type = BLOCK_NAMES}, body), 0);
    g_byte_array_append(bytes, sound->data + sizeof(struct segment_header),
                        sound->len - sizeof(struct segment_header));
    g_autofree char *text = read_bytes(bytes->data, bytes->len, &damage);
    ck_assert_str_eq(text, "");
    ck_assert_uint_eq(damage.damaged_bytes, bytes->len - sizeof(struct segment_header));
}

START_TEST(samples_outside_the_time_are_not_decompressed) {
    g_autofree char *whole = NULL;
    struct profile_selection late = {.since = SCRIPT_WALL_OFFSET + script->time + 1};

    script->time += 1000000;
    script_add_samples(script, SAMPLES_PER_FLUSH);
    ck_assert_int_eq(profile_writer_flush(script->writer), 0);
    ck_assert_int_eq(pwrite(script->file.fd, "xx", 2, flush_ends[1] - 2), 2);

    whole = script_expect(script, 0, (struct profile_span){late.since, UINT64_MAX}, true);
    g_autofree char *text = script_read(script->file, &late, NULL);
    ck_assert(*text && g_str_equal(text, whole));
}

START_TEST(a_cut_side_file_only_hides_names) {
    struct script *split = script_new(1, true);

    script_add_samples(split, 20);
    ck_assert_int_eq(profile_writer_flush(split->writer), 0);

    g_autofree char *hidden = script_expect(split, 0, always, false);
    for (off_t size = lseek(split->file.kernel_fd, 0, SEEK_CUR); size--;) {
        ck_assert_int_eq(ftruncate(split->file.kernel_fd, size), 0);
        g_autofree char *text = script_read(split->file, NULL, NULL);
        ck_assert(g_str_equal(text, hidden));
    }
    script_free(split);
}

static void add_unknown_column(struct block_header *header, GByteArray *body) {
    g_byte_array_prepend(body, (const uint8_t[]){0xff, 0x7f, 3, 1, 2, 3}, 6);
}

START_TEST(unknown_columns_and_blocks_are_skipped) {
    g_autoptr(GByteArray) bytes = rebuild(add_unknown_column);
    g_autoptr(GByteArray) joined = g_byte_array_new();
    struct profile_survey survey;

    block_put_segment_header(joined, 0);
    ck_assert_int_eq(block_put(joined, (struct block_header){.type = 999}, sound), 0);
    g_byte_array_append(joined, bytes->data + sizeof(struct segment_header),
                        bytes->len - sizeof(struct segment_header));

    auto_close int fd = script_file(joined->data, joined->len);
    g_autofree char *text = script_read((struct profile_file){fd, -1}, NULL, NULL);
    ck_assert(g_str_equal(text, texts[N_FLUSHES]));
    ck_assert(profile_survey(fd, &survey) == 0 && survey.is_later);
}

START_TEST(later_headers) {
    struct segment_header header;
    struct profile_survey survey;

    memcpy(&header, sound->data, sizeof(header));
    *(uint32_t *[]){&header.compatible, &header.incompatible, &header.version}[_i] |= 0x100;
    header.hash = XXH32(&header, offsetof(struct segment_header, hash), 0);
    ck_assert_int_eq(pwrite(script->file.fd, &header, sizeof(header), 0), sizeof(header));
    ck_assert_int_eq(result_of(script->file.fd), _i ? -EPROTONOSUPPORT : 0);
    ck_assert(profile_survey(script->file.fd, &survey) == -EPROTONOSUPPORT || survey.is_later);
}

START_TEST(other_files_are_not_profiles) {
    g_autofree char *path = NULL;
    auto_close int fd = g_file_open_tmp(NULL, &path, NULL);
    int empty = result_of(fd);

    unlink(path);
    ck_assert_int_eq(empty, -EBADMSG);
    ck_assert_int_eq(result_of(fd), 0); /* as eviction leaves it */
    ck_assert_int_eq(fd_write_all(fd, "PERFILE2 and then some more bytes", 33), 0);
    ck_assert_int_eq(result_of(fd), -EBADMSG);
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, every_truncation);
    tcase_add_test(tests, every_damaged_byte);
    tcase_add_test(tests, malformed_bodies_with_sound_checksums);
    tcase_add_test(tests, a_small_file_cannot_take_much_memory);
    tcase_add_test(tests, samples_outside_the_time_are_not_decompressed);
    tcase_add_test(tests, a_cut_side_file_only_hides_names);
    tcase_add_test(tests, unknown_columns_and_blocks_are_skipped);
    tcase_add_loop_test(tests, later_headers, 0, 3);
    tcase_add_test(tests, other_files_are_not_profiles);
}
