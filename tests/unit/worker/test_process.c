/* The worker as a process: its limits, its failures, and what the daemon believes of it. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "daemon/worker/output.h"
#include "daemon/worker/span.h"
#include "lib/base/fd.h"
#include "lib/base/sandbox.h"
#include "tests/unit/worker/support.h"

START_TEST(other_files_are_refused) {
    struct binary *binary = NULL;

    shell(": > empty; echo text > text; " COMPILER " -c " FIXTURES "/start.s -o object; "
          "as --32 /dev/null -o 32.o; ld -m elf_i386 -shared 32.o -o i386");
    ck_assert_int_eq(try_load("empty", &binary), -ENOEXEC);
    ck_assert_int_eq(try_load("text", &binary), -ENOEXEC);
    ck_assert_int_eq(try_load("object", &binary), -ENOEXEC);
    ck_assert_int_eq(try_load("i386", &binary), -ENOEXEC);
    ck_assert_ptr_null(binary);
    ck_assert_int_eq(waitpid(-1, NULL, WNOHANG), -1);
}

static void use_everything(struct binary *binary) {
    uint64_t address;

    binary_address_of(binary, 0, UINT16_MAX, &address);
    for (uint64_t offset = 0; offset < 1024; offset += 64) {
        table_lookup(binary->unwind, offset);
        binary_symbol(binary, binary->unwind_base + offset);
    }
}

static void damage(GRand *random, uint8_t *bytes, size_t size, int count) {
    for (int i = 0; i < count; i++)
        bytes[g_rand_int_range(random, 0, (int)size)] =
            g_rand_boolean(random) ? UINT8_MAX : (uint8_t)g_rand_int(random);
}

/* Not even the worker may die of it, which under sanitizers covers every finding. */
START_TEST(damaged_files_are_survived) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree char *original = NULL;
    size_t size, loaded = 0;

    shell(BUILD "-fuse-ld=lld -o program");
    ck_assert(g_file_get_contents("program", &original, &size, NULL));
    for (int round = 0; round < 300; round++) {
        g_autofree uint8_t *bytes = g_memdup2(original, size);
        g_autoptr(Binary) binary = NULL;

        damage(random, bytes, size, 1 + round % 100);
        auto_close int fd = memfd_holding(bytes, round % 10 ? size : g_rand_int(random) % size);
        int error = binary_load(&(struct binary_order){0}, fd, "/program", NULL, NULL, &binary);
        ck_assert_msg(error == 0 || error == -ENOEXEC, "round %d: %s", round, strerror(-error));
        if (binary)
            use_everything(binary);
        loaded += !error;
    }
    ck_assert_uint_gt(loaded, 150);
}

static int truncate_instead(void *context, const char *path) {
    ck_assert_int_eq(ftruncate(*(int *)context, 0), 0);
    return -ENOENT;
}

START_TEST(truncation_kills_only_the_worker) {
    struct binary *binary;

    shell(BUILD "-s -Wl,--build-id -o program");
    auto_close int fd = open("program", O_RDWR);
    ck_assert_int_eq(
        binary_load(&(struct binary_order){0}, fd, "/program", truncate_instead, &fd, &binary),
        -ECHILD);
}

static int note_path(void *context, const char *path) {
    g_string_append_printf(context, "%s ", path);
    return -ENOENT;
}

START_TEST(debug_link_cannot_leave_its_folders) {
    g_autoptr(GString) paths = g_string_new("");
    g_autoptr(Binary) binary = NULL;

    shell(BUILD "-s -Wl,--build-id=0x0102 -o program; printf '../etc/x\\0\\0\\0\\0crc!' > link; "
                "objcopy --add-section .gnu_debuglink=link program");
    auto_close int fd = open("program", O_RDONLY);
    ck_assert_int_eq(
        binary_load(&(struct binary_order){0}, fd, "/bin/program", note_path, paths, &binary), 0);
    ck_assert_str_eq(paths->str, "/usr/lib/debug/.build-id/01/02.debug ");
    ck_assert_uint_eq(binary->build_id_size, 2);
    ck_assert_mem_eq(binary->build_id, "\1\2", 2);
}

static int waiting, too_many;

static int linger(void *context, const char *path) {
    if (g_atomic_int_add(&waiting, 1) >= 2)
        g_atomic_int_inc(&too_many);
    g_usleep(50 * G_TIME_SPAN_MILLISECOND);
    g_atomic_int_add(&waiting, -1);
    return -ENOENT;
}

static void *load_slowly(void *path) {
    auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
    struct binary *binary = NULL;

    binary_load(&(struct binary_order){0}, fd, path, linger, NULL, &binary);
    return binary;
}

START_TEST(two_workers_run_at_most) {
    GThread *threads[6];

    shell(BUILD "-s -Wl,--build-id -o program");
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++)
        threads[i] = g_thread_new("load", load_slowly, "program");
    for (size_t i = 0; i < G_N_ELEMENTS(threads); i++) {
        g_autoptr(Binary) binary = g_thread_join(threads[i]);

        ck_assert_ptr_nonnull(binary);
    }
    ck_assert_int_eq(too_many, 0);
}

enum deed {
    WRITE_RESULT,
    TAKE_MEMORY,
    OPEN,
    WRITE_ELSEWHERE,
    MAP_CODE,
    MAP_SHARED_MEMORY,
    CANCEL_ALARM,
    DEEDS
};

static bool commit(enum deed deed, int result) {
    switch (deed) {
    case WRITE_RESULT:
        return write(result, "", 1) == 1;
    case TAKE_MEMORY:
        return mmap(NULL, 1 << 30, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED;
    case OPEN:
        return open(".", O_RDONLY) >= 0;
    case WRITE_ELSEWHERE:
        return write(STDERR_FILENO, "", 0) == 0;
    case MAP_CODE:
        return mmap(NULL, 1, PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
    case MAP_SHARED_MEMORY:
        return mmap(NULL, 1, PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
    default:
        return alarm(0) > 0;
    }
}

START_TEST(sandbox_allows_only_the_work) {
    auto_close int result = memfd_holding("", 0);
    int status;

    pid_t pid = fork();
    if (pid == 0)
        _exit(!sandbox_enter(
                  (struct sandbox){STDIN_FILENO, result, RESULT_SIZE_MAX, 512 << 20, 10}) ||
              !commit(_i, result));
    ck_assert_int_eq(waitpid(pid, &status, 0), pid);
    ck_assert_int_eq(status, _i < OPEN ? 0 : SIGSYS);
}

static GBytes *make_result(void) {
    static struct output output; /* lives until the process ends */
    auto_close int fd = memfd_holding("", 0);
    struct table_builder *builder = table_builder_new();

    table_builder_add(builder, 0, &(struct unwind_rule){.kind = UNWIND_ROOT});
    g_autoptr(GBytes) table = table_builder_finish(builder);
    output_start(&output, fd);
    struct span symbol = {0, 100, output_name(&output, "name", strlen("name"))};
    output_begin_part(&output, RESULT_SYMBOLS);
    output_write(&output, &symbol, sizeof(symbol));
    output_begin_part(&output, RESULT_UNWIND);
    output_write(&output, g_bytes_get_data(table, NULL), g_bytes_get_size(table));
    output_finish(&output);

    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(fd, FALSE, NULL);
    return g_mapped_file_get_bytes(file);
}

START_TEST(damaged_results_are_refused_or_harmless) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GBytes) original = make_result();
    size_t size = g_bytes_get_size(original), refused = 0;

    for (int round = 0; round < 5000; round++) {
        g_autofree uint8_t *bytes = g_memdup2(g_bytes_get_data(original, NULL), size);
        g_autoptr(Binary) binary = NULL;

        damage(random, bytes, size, round % 5);
        auto_close int fd = memfd_holding(bytes, size);
        int error = result_read(fd, &binary);
        ck_assert(error == 0 || error == -ECHILD);
        ck_assert_int_eq(ftruncate(fd, 0), -1);
        if (round % 5 == 0)
            ck_assert_pstr_eq(binary_symbol(binary, 0), "name");
        if (binary)
            use_everything(binary);
        refused += !!error;
    }
    ck_assert_uint_gt(refused, 100);
}

void unit_add_tests(TCase *tests) {
    use_scratch_folder(tests);
    tcase_add_test(tests, other_files_are_refused);
    tcase_add_test(tests, damaged_files_are_survived);
    tcase_add_test(tests, truncation_kills_only_the_worker);
    tcase_add_test(tests, debug_link_cannot_leave_its_folders);
    tcase_add_test(tests, two_workers_run_at_most);
    tcase_add_loop_test(tests, sandbox_allows_only_the_work, 0, DEEDS);
    tcase_add_test(tests, damaged_results_are_refused_or_harmless);
}
