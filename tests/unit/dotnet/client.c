/* Which versions are safe, and the diagnostics protocol against a server that misbehaves. */
#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/un.h>
#include <unistd.h>

#include "client/dotnet/ipc.h"
#include "client/dotnet/version.h"
#include "lib/base/fd.h"
#include "tests/unit/unit.h"

static const char *const versions[][2] = {
    {"8.0.0", NULL},
    {"9.0.4+f57e6dc", NULL},
    {"10.0.12", NULL},
    {"10.0.100", NULL},
    {"11.0.0", NULL},
    {"7.0.20", "while it runs"},
    {"10.0.0", "deadlock"},
    {"10.0.11", "deadlock"},
    {"11.0.0-preview.1.2", "not a release"},
    {"", "not a release"},
    {"8.0", "not a release"},
    {"8.0.1x", "not a release"},
    {"v8.0.1", "not a release"},
    {"18446744073709551624.0.1", "not a release"},
    {"8.0.1\xff", "not a release"},
};

START_TEST(only_safe_versions_pass) {
    const char *objection = version_objection(versions[_i][0]);

    if (versions[_i][1])
        ck_assert_ptr_nonnull(strstr(objection ?: "", versions[_i][1]));
    else
        ck_assert_ptr_null(objection);
}

static struct {
    char *folder;
    struct sockaddr_un address;
    int listener;
    struct ipc_port port;
    const char *reply;
    size_t reply_size;
} server;

static void setup(void) {
    server.folder = g_dir_make_tmp(NULL, NULL);
    server.address.sun_family = AF_UNIX;
    g_snprintf(server.address.sun_path, sizeof(server.address.sun_path), "%s/s", server.folder);
    server.listener = socket(AF_UNIX, SOCK_STREAM, 0);
    ck_assert_int_eq(bind(server.listener, &server.address, sizeof(server.address)), 0);
    ck_assert_int_eq(listen(server.listener, 1), 0);
    server.port = (struct ipc_port){open(server.address.sun_path, O_PATH), getpid(), 60000};
}

static void teardown(void) {
    fd_close(&server.listener);
    fd_close(&server.port.socket);
    unlink(server.address.sun_path);
    rmdir(server.folder);
    g_free(server.folder);
}

/* Answers byte by byte, and returns the request. */
static void *serve(void *unused) {
    auto_close int fd = accept(server.listener, NULL, NULL);
    char request[64];
    ssize_t size = recv(fd, request, sizeof(request), 0);

    for (size_t i = 0; i < server.reply_size; i++)
        send(fd, server.reply + i, 1, MSG_NOSIGNAL);
    return g_bytes_new(request, (size_t)MAX(size, 0));
}

static GThread *answer_with(const char *reply, size_t size) {
    server.reply = reply;
    server.reply_size = size;
    return g_thread_new(NULL, serve, NULL);
}

#define BYTES(text) text, sizeof(text) - 1
#define MAGIC "DOTNET_IPC_V1\0"

static const struct {
    const char *bytes;
    size_t size;
    int result;
} replies[] = {
    {BYTES(MAGIC "\x18\0\xff\0\0\0\0\0\0\0"), 0},
    {BYTES(MAGIC "\x18\0\xff\0\0\0\x15\x15\x13\x80"), -ENOTSUP},
    {BYTES(MAGIC "\x18\0\xff\xff\0\0\x85\x13\x13\x80"), -ENOTSUP},
    {BYTES(MAGIC "\x14\0\xff\0\0\0"), -EPROTO},
    {BYTES(MAGIC "\x13\0\xff\0\0\0"), -EPROTO},
    {BYTES(MAGIC "\xff\xff\xff\0\0\0\0\0\0\0"), -ECONNRESET},
    {BYTES("HTTP/1.1 400 Bad Request"), -EPROTO},
    {BYTES(""), -ECONNRESET},
};

START_TEST(enabling_believes_only_success) {
    GThread *thread = answer_with(replies[_i].bytes, replies[_i].size);

    ck_assert_int_eq(ipc_enable_maps(&server.port, IPC_DUMP), replies[_i].result);

    g_autoptr(GBytes) request = g_thread_join(thread);
    g_autoptr(GBytes) expected = g_bytes_new(BYTES(MAGIC "\x18\0\x04\x05\0\0\x02\0\0\0"));
    ck_assert(g_bytes_equal(request, expected));
}

/* The first round has a whole reply, and each later one claims to end a byte sooner. */
START_TEST(version_is_the_fifth_string) {
    char reply[] = MAGIC "?\0\xff\0\0\0"
                         "pid.....cookie.........."
                         "\2\0\0\0a\0\0\0"
                         "\0\0\0\0\0\0\0\0\0\0\0\0"
                         "\2\0\0\0\x38\0\0\0";
    g_autofree char *version = NULL;

    reply[sizeof(MAGIC) - 1] = (char)(sizeof(reply) - 1 - (size_t)_i);

    GThread *thread = answer_with(BYTES(reply));
    ck_assert_int_eq(ipc_get_version(&server.port, &version), _i ? -EPROTO : 0);
    ck_assert_pstr_eq(version, _i ? NULL : "8");
    g_bytes_unref(g_thread_join(thread));
}

START_TEST(silence_and_a_full_backlog_do_not_hang) {
    server.port.patience_ms = 1;
    ck_assert_int_eq(ipc_disable_maps(&server.port), -ETIMEDOUT);
    ck_assert_int_eq(ipc_disable_maps(&server.port), -ETIMEDOUT);
    ck_assert_int_eq(ipc_disable_maps(&server.port), -EAGAIN);
}

START_TEST(another_process_is_sent_nothing) {
    GThread *thread = answer_with(BYTES(""));

    server.port.pid++;
    ck_assert_int_eq(ipc_disable_maps(&server.port), -EXDEV);

    g_autoptr(GBytes) request = g_thread_join(thread);
    ck_assert_uint_eq(g_bytes_get_size(request), 0);
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, setup, teardown);
    tcase_add_loop_test(tests, only_safe_versions_pass, 0, G_N_ELEMENTS(versions));
    tcase_add_loop_test(tests, enabling_believes_only_success, 0, G_N_ELEMENTS(replies));
    tcase_add_loop_test(tests, version_is_the_fifth_string, 0, 52);
    tcase_add_test(tests, silence_and_a_full_backlog_do_not_hang);
    tcase_add_test(tests, another_process_is_sent_nothing);
}
