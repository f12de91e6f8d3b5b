/* lib/base: the cursor, printable text, and descriptors. */
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/cursor.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"
#include "tests/unit/unit.h"

START_TEST(cursor_reads_little_endian_at_any_alignment) {
    struct cursor cursor = cursor_over("\1\2\3\4\5\6\7\10\11\12\13\14\15\16\17", 15);

    ck_assert_uint_eq(cursor_u8(&cursor), 1);
    ck_assert_uint_eq(cursor_u16(&cursor), 0x0302);
    ck_assert_uint_eq(cursor_u32(&cursor), 0x07060504);
    ck_assert_uint_eq(cursor_u64(&cursor), 0x0f0e0d0c0b0a0908);
    ck_assert(!cursor.failed && cursor_left(&cursor) == 0);
}

START_TEST(cursor_without_data_gives_no_bytes) {
    struct cursor cursor = {0};

    ck_assert(!cursor_slice(&cursor, 0).failed && !cursor_bytes(&cursor, 0) && !cursor.failed);
    ck_assert(!cursor_bytes(&cursor, 1) && cursor.failed);
}

START_TEST(cursor_failure_stays) {
    struct cursor cursor = cursor_over("abc", 4);

    ck_assert_ptr_null(cursor_bytes(&cursor, UINT64_MAX));
    cursor_seek(&cursor, 0);
    ck_assert(cursor_u8(&cursor) == 0 && cursor_left(&cursor) == 0);
    ck_assert_str_eq(cursor_string(&cursor), "");
    ck_assert(cursor_slice(&cursor, 0).failed);

    cursor = cursor_over("abc", 4);
    cursor_seek(&cursor, 5);
    ck_assert(cursor.failed);
}

START_TEST(cursor_slices_and_strings_end_where_they_must) {
    struct cursor cursor = cursor_over("ab\0cd", 6);
    struct cursor slice = cursor_slice(&cursor, 5);

    ck_assert_str_eq(cursor_string(&slice), "ab");
    ck_assert_str_eq(cursor_string(&slice), "");
    ck_assert(slice.failed && cursor_left(&cursor) == 1);
}

START_TEST(cursor_reads_leb128) {
    struct cursor cursor = cursor_over("\xb9\x64\xff\x7e\xff\0"
                                       "\xff\xff\xff\xff\xff\xff\xff\xff\xff\1"
                                       "\x80\x80\x80\x80\x80\x80\x80\x80\x80\x80\1",
                                       27);

    ck_assert_uint_eq(cursor_uleb(&cursor), 12857);
    ck_assert_int_eq(cursor_sleb(&cursor), -129);
    ck_assert_int_eq(cursor_sleb(&cursor), 127);
    ck_assert(cursor_uleb(&cursor) == UINT64_MAX && !cursor.failed);
    ck_assert(cursor_uleb(&cursor) == 0 && cursor.failed);
}

static const char *const printables[][2] = {
    {"plain caf\xc3\xa9 \xf0\x9f\x94\xa5", "plain caf\xc3\xa9 \xf0\x9f\x94\xa5"},
    {"a\nb\x1b[2J\x7f", "a\\x0ab\\x1b[2J\\x7f"},
    {"\xc2\x9b", "\\x9b"},
    {"\xe2\x80\xa8", "\\u2028"},
    {"\xe2\x80\xae\xe2\x80\xac", "\\u202e\\u202c"},
    {"caf\xe9", "caf\xef\xbf\xbd"},
};

START_TEST(text_is_made_printable) {
    g_autofree char *printable = text_printable(printables[_i][0]);

    ck_assert_str_eq(printable, printables[_i][1]);
}

START_TEST(reads_are_short_only_at_the_end) {
    int fd = memfd_create("test", MFD_CLOEXEC);
    char text[8] = "";

    ck_assert_int_eq(fd_write_all(fd, "abcdef", 6), 0);
    ck_assert_int_eq(fd_read_at(fd, text, sizeof(text), 2), 4);
    ck_assert_str_eq(text, "cdef");
    errno = EDOM;
    fd_close(&fd);
    ck_assert(errno == EDOM && fd == -1);
    ck_assert_int_eq(fd_read_at(fd, text, 1, 0), -EBADF);
    ck_assert_int_eq(fd_write_all(fd, text, 1), -EBADF);
}

START_TEST(descriptors_and_credentials_travel) {
    auto_close int file = memfd_create("test", MFD_CLOEXEC);
    struct fd_parcel parcel = FD_PARCEL_EMPTY;
    int pair[2];
    char text[4] = "";

    ck_assert_int_eq(socketpair(AF_UNIX, SOCK_SEQPACKET, 0, pair), 0);
    ck_assert_int_eq(setsockopt(pair[1], SOL_SOCKET, SO_PASSCRED, &(int){1}, sizeof(int)), 0);
    ck_assert_int_eq(fd_write_all(file, "in", 2), 0);
    parcel.fds[0] = file;
    ck_assert_int_eq(fd_send(pair[0], "x", 1, &parcel), 1);
    ck_assert_int_eq(fd_receive(pair[1], text, 3, &parcel), 1);
    ck_assert(parcel.sender.pid == getpid() && parcel.fds[0] != file && parcel.fds[1] == -1);
    ck_assert_int_eq(fcntl(parcel.fds[0], F_GETFD), FD_CLOEXEC);
    ck_assert_int_eq(fd_read_at(parcel.fds[0], text, 3, 0), 2);
    ck_assert_str_eq(text, "in");
    fd_parcel_close(&parcel);

    close(pair[1]);
    ck_assert_int_eq(fd_send(pair[0], "x", 1, NULL), -EPIPE);
    close(pair[0]);
}

void unit_add_tests(TCase *tests) {
    tcase_add_test(tests, cursor_reads_little_endian_at_any_alignment);
    tcase_add_test(tests, cursor_without_data_gives_no_bytes);
    tcase_add_test(tests, cursor_failure_stays);
    tcase_add_test(tests, cursor_slices_and_strings_end_where_they_must);
    tcase_add_test(tests, cursor_reads_leb128);
    tcase_add_loop_test(tests, text_is_made_printable, 0, G_N_ELEMENTS(printables));
    tcase_add_test(tests, reads_are_short_only_at_the_end);
    tcase_add_test(tests, descriptors_and_credentials_travel);
}
