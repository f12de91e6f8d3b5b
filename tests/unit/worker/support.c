#include "tests/unit/worker/support.h"

#include <elf.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/fd.h"

static char *scratch;

__attribute__((constructor)) static void become_worker(void) {
    if (strcmp(program_invocation_name, WORKER_NAME) == 0)
        worker_main();
}

char *shell_output(const char *format, ...) {
    va_list arguments;
    char *output;
    int status;

    va_start(arguments, format);
    g_autofree char *command = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    ck_assert(g_spawn_sync(NULL, (char *[]){"/bin/sh", "-ec", command, NULL}, NULL, G_SPAWN_DEFAULT,
                           NULL, NULL, &output, NULL, &status, NULL));
    ck_assert_msg(status == 0, "failed: %s", command);
    return g_strchomp(output);
}

static void enter_scratch(void) {
    scratch = g_dir_make_tmp("jitprof-worker-XXXXXX", NULL);
    ck_assert(scratch && chdir(scratch) == 0);
}

static void remove_scratch(void) {
    shell("rm -r '%s'", scratch);
    g_free(scratch);
}

void use_scratch_folder(TCase *tests) {
    tcase_add_checked_fixture(tests, enter_scratch, remove_scratch);
}

uint64_t address_of(const char *path, const char *symbol) {
    g_autofree char *text = shell_output("nm %s | grep ' %s$'", path, symbol);

    return g_ascii_strtoull(text, NULL, 16);
}

char *library_path(const char *name) {
    return shell_output(COMPILER " -print-file-name=%s", name);
}

static int open_in_root(void *context, const char *path) {
    g_autofree char *inside = g_strconcat("root", path, NULL);
    int fd = open(inside, O_RDONLY | O_CLOEXEC);

    return fd < 0 ? -errno : fd;
}

int try_load(const char *path, struct binary **binary) {
    auto_close int fd = open(path, O_RDONLY | O_CLOEXEC);
    g_autofree char *name = g_path_get_basename(path);
    g_autofree char *seen = g_strconcat("/bin/", name, NULL);

    ck_assert_msg(fd >= 0, "cannot open %s", path);
    return binary_load(&(struct binary_order){0}, fd, seen, open_in_root, NULL, binary);
}

struct binary *load(const char *path) {
    struct binary *binary = NULL;

    ck_assert_int_eq(try_load(path, &binary), 0);
    return binary;
}

int memfd_holding(const void *data, size_t size) {
    int fd = memfd_create("test", MFD_CLOEXEC | MFD_ALLOW_SEALING);

    ck_assert_int_eq(fd_write_all(fd, data, size), 0);
    return fd;
}

struct unwind_rule rule_at(const struct binary *binary, uint64_t address) {
    return table_lookup(binary->unwind, address - binary->unwind_base);
}

const char *const linkings[LINKINGS] = {
    "-fuse-ld=bfd -pie",
    "-fuse-ld=bfd -no-pie",
    "-fuse-ld=bfd -static",
    "-fuse-ld=bfd -static-pie",
    "-fuse-ld=bfd -pie -fcf-protection -Wl,-z,ibtplt",
    "-fuse-ld=gold -pie",
    "-fuse-ld=gold -no-pie -Wl,--hash-style=sysv",
    "-fuse-ld=gold -static",
    "-fuse-ld=lld -pie",
    "-fuse-ld=lld -no-pie",
    "-fuse-ld=lld -static",
    "-fuse-ld=lld -shared -fPIC",
};

void drop_section_headers(const char *path) {
    auto_close int fd = open(path, O_RDWR | O_CLOEXEC);
    Elf64_Ehdr header;

    ck_assert_int_eq(fd_read_at(fd, &header, sizeof(header), 0), sizeof(header));
    header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
    ck_assert_int_eq(fd_write_all(fd, &header, sizeof(header)), 0);
}
