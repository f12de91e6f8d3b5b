/* Records: which of them a selection reads, and which a rewrite keeps. */
#include <inttypes.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/profile/rewrite.h"
#include "lib/profile/survey.h"
#include "tests/unit/lib/script.h"
#include "tests/unit/unit.h"

#define WALL 1000

static void add_record(struct profile_writer *writer, struct profile_record record, size_t size) {
    g_autoptr(GBytes) bytes = g_bytes_new_take(g_malloc0(size), size);
    g_autoptr(GVariant) value = g_variant_ref_sink(
        g_variant_new_from_bytes(G_VARIANT_TYPE(profile_record_types[record.kind]), bytes, FALSE));

    record.value = value;
    ck_assert(profile_writer_record(writer, &record) == (size <= PROFILE_RECORD_SIZE_MAX));
}

static uint32_t add_thread(struct profile_writer *writer, uint32_t pid) {
    struct profile_process process = {
        .pid = pid, .comm = "", .exe = "", .cgroup = "", .runtime = "", .hint = ""};

    return profile_writer_thread(
        writer, &(struct profile_thread){profile_writer_process(writer, &process), 0, "", {0}, ""});
}

/* Processes 1 and 2 have a sample each, in the versions 1 and 2. Process 3 has only a record. */
static int make_profile(void) {
    int fd = script_file(NULL, 0);
    struct profile_writer *writer = profile_writer_new((struct profile_file){fd, -1});

    profile_writer_set_wall_offset(writer, WALL);
    add_record(writer, (struct profile_record){PROFILE_RECORD_CODE, .version = 1}, 11);
    add_record(writer, (struct profile_record){PROFILE_RECORD_CODE, .version = 9}, 19);
    add_record(writer, (struct profile_record){PROFILE_RECORD_CODE, .version = 1},
               PROFILE_RECORD_SIZE_MAX + 1);
    for (uint32_t n = 1; n <= 2; n++) {
        uint32_t frame =
            profile_writer_frame(writer, &(struct profile_owner){"f", "", 0, 0, "", ""},
                                 &(struct profile_frame){.version = n, .variant = ""});

        profile_writer_sample(writer, &(struct profile_sample){n, 1, 1, add_thread(writer, n)},
                              &frame, 1);
    }
    ck_assert_int_eq(profile_writer_flush(writer), 0);
    add_record(writer, (struct profile_record){PROFILE_RECORD_REMARK, add_thread(writer, 3), 30},
               0);
    ck_assert_int_eq(profile_writer_flush(writer), 0);
    profile_writer_free(writer);

    writer = profile_writer_new_appendix();
    add_record(writer, (struct profile_record){PROFILE_RECORD_CODE, .version = 2}, 12);
    ck_assert_int_eq(profile_writer_append(writer, fd), 0);
    profile_writer_free(writer);
    return fd;
}

static void on_batch(void *out, const struct profile_batch *batch) {
    g_string_append_printf(out, "%zu samples;", batch->n_samples);
}

static void on_record(void *out, const struct profile_batch *tables,
                      const struct profile_record *record) {
    g_string_append_printf(out, " pid %u at %" PRIu64 " in %" PRIu64 ": %zu;",
                           tables->processes[tables->threads[record->thread].process].pid,
                           record->time, record->version, g_variant_get_size(record->value));
}

static void expect(int fd, struct profile_selection selection, unsigned kinds, const char *text) {
    g_autoptr(GString) out = g_string_new(NULL);
    struct profile_visitor visitor = {on_batch, NULL, out, on_record, kinds};
    struct profile_damage damage = {0};

    ck_assert_int_eq(profile_read((struct profile_file){fd, -1}, &selection, &visitor, &damage), 0);
    ck_assert_uint_eq(damage.damaged_bytes + damage.torn_bytes, 0);
    ck_assert_str_eq(out->str, text);
}

#define FIRST " pid 0 at 0 in 1: 11;"
#define SECOND " pid 0 at 0 in 2: 12;"
#define TIMED " pid 3 at 1030 in 0: 0;"

START_TEST(follow_their_frames_or_their_time) {
    auto_close int fd = make_profile();
    const struct profile_selection everything = {0};
    struct profile_survey survey;

    expect(fd, everything, PROFILE_RECORDS_ALL, "2 samples;" FIRST TIMED SECOND);
    expect(fd, everything, 0, "2 samples;");
    expect(fd, everything, 1U << PROFILE_RECORD_REMARK, "2 samples;" TIMED);
    expect(fd, (struct profile_selection){.until = WALL + 2}, PROFILE_RECORDS_ALL,
           "1 samples;" FIRST);
    expect(fd, (struct profile_selection){.since = WALL + 3}, PROFILE_RECORDS_ALL, TIMED);
    ck_assert_int_eq(profile_survey(fd, &survey), 0);
    ck_assert(!survey.is_later && survey.span.first == WALL + 1 && survey.span.last == WALL + 30);
}

START_TEST(code_is_copied_only_when_asked_and_used) {
    auto_close int fd = make_profile();
    auto_close int out = script_file(NULL, 0);
    struct profile_selection rest = {.until = WALL + 2, .inverted = true};
    struct profile_rewrite rewrite = {{fd, -1}, {out, -1}, &rest, .with_code = _i};

    ck_assert_int_eq(profile_rewrite(&rewrite), 0);
    ck_assert_uint_eq(rewrite.n_records, 1 + _i);
    expect(out, (struct profile_selection){0}, PROFILE_RECORDS_ALL,
           _i ? "1 samples;" TIMED SECOND : "1 samples;" TIMED);
}

void unit_add_tests(TCase *tests) {
    tcase_add_test(tests, follow_their_frames_or_their_time);
    tcase_add_loop_test(tests, code_is_copied_only_when_asked_and_used, 0, 2);
}
