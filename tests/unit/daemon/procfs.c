#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "daemon/process/procfs.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/started.h"
#include "tests/unit/unit.h"

static void describe(void *text, const struct procfs_mapping *mapping) {
    g_string_append_printf(text, "%jx %jx %jx %ju %d <%s>\n", (uintmax_t)mapping->start,
                           (uintmax_t)mapping->end, (uintmax_t)mapping->offset,
                           (uintmax_t)mapping->inode, mapping->executable, mapping->path);
}

static uint64_t own_start(void) {
    g_autofree char *stat = procfs_read(open("/proc/self/stat", O_RDONLY | O_CLOEXEC));

    return started_from_stat(stat);
}

static void expect_new(char *found, const char *wanted) {
    ck_assert_pstr_eq(found, wanted);
    g_free(found);
}

START_TEST(maps_are_read_as_the_kernel_writes_them) {
    static const char maps[] =
        "00400000-00452000 r-xp 00001000 08:02 173521      /opt/my app\n"
        "7f0000000000-7f0000001000 rwxp 00000000 00:00 0 \n"
        "7f0000001000-7f0000002000 rw-s 0000a000 00:01 99  /memfd:a (deleted)\n"
        "\n"
        "not a line of maps\n"
        "1000-2000 r-xp\n"
        "ffffffffff600000-ffffffffff601000 --xp 00000000 00:00 0  [vsyscall]";
    g_autoptr(GString) found = g_string_new(NULL);
    int fd = memfd_create("maps", MFD_CLOEXEC);

    ck_assert_int_eq(pwrite(fd, maps, strlen(maps), 0), strlen(maps));
    procfs_each_mapping(fd, describe, found);
    ck_assert_int_eq(fcntl(fd, F_GETFD), -1);
    procfs_each_mapping(-ESRCH, describe, found);
    ck_assert_str_eq(found->str, "400000 452000 1000 173521 1 </opt/my app>\n"
                                 "7f0000000000 7f0000001000 0 0 1 <>\n"
                                 "7f0000001000 7f0000002000 a000 99 0 </memfd:a (deleted)>\n"
                                 "ffffffffff600000 ffffffffff601000 0 0 1 <[vsyscall]>\n");
}
END_TEST

START_TEST(a_name_cannot_shift_the_start_time) {
    uint64_t start = own_start();

    ck_assert(start > 0 && start <= clock_read(CLOCK_BOOTTIME));
    ck_assert_int_eq(prctl(PR_SET_NAME, "a) R 1 (\n) 2 3"), 0);
    ck_assert_uint_eq(own_start(), start);
}
END_TEST

START_TEST(start_times_are_as_coarse_as_a_tick) {
    uint64_t tick = NS_PER_S / sysconf(_SC_CLK_TCK);
    uint64_t start =
        started_from_stat("1 (a) S 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23");

    ck_assert_uint_eq(start, 22 * tick);
    ck_assert(started_together(start, start + tick - 1));
    ck_assert(!started_together(start, start + tick));
    ck_assert_uint_eq(started_from_stat("1 (a) S 4 5"), 0);
    ck_assert_uint_eq(started_from_stat(NULL), 0);
}
END_TEST

START_TEST(a_field_starts_its_line) {
    static const char status[] = "Name:\tUid:\t0\nPPid:\t1\nPid:\t2\nUid:\t5\t6";

    expect_new(procfs_field(status, "Pid:\t"), "2");
    expect_new(procfs_field(status, "Uid:\t"), "5\t6");
    expect_new(procfs_field(status, "Gid:\t"), NULL);
    expect_new(procfs_field(NULL, "Pid:\t"), NULL);
    expect_new(procfs_read(-ESRCH), NULL);
}
END_TEST

START_TEST(a_path_loses_only_the_kernels_mark) {
    auto_close int fd = memfd_create("a (deleted)", MFD_CLOEXEC);

    expect_new(procfs_strip_deleted(procfs_path_of(fd)), "/memfd:a (deleted)");
    expect_new(procfs_strip_deleted(g_strdup("/a (deleted)/b")), "/a (deleted)/b");
    expect_new(procfs_strip_deleted(procfs_path_of(-1)), NULL);
}
END_TEST

void unit_add_tests(TCase *tests) {
    tcase_add_test(tests, maps_are_read_as_the_kernel_writes_them);
    tcase_add_test(tests, a_name_cannot_shift_the_start_time);
    tcase_add_test(tests, start_times_are_as_coarse_as_a_tick);
    tcase_add_test(tests, a_field_starts_its_line);
    tcase_add_test(tests, a_path_loses_only_the_kernels_mark);
}
