/* Binaries and their DWARF. The subject is this program itself. */
#include "client/native/native.h"

#include <fcntl.h>
#include <unistd.h>

#include "client/native/file.h"
#include "lib/base/fd.h"
#include "tests/unit/client/fixture.h"
#include "tests/unit/unit.h"

#define MUTATIONS 60
#define BYTES_MUTATED 40

extern const char start_of_image[] __asm__("__executable_start");

static char *own_path, *own_id;
static const struct profile_process nobody;

static uint64_t in_file(const void *address) {
    const Elf64_Ehdr *header = (const void *)start_of_image;

    return (uintptr_t)address - (header->e_type == ET_DYN ? (uintptr_t)header : 0);
}

static __attribute__((noinline)) uint64_t caller_address(void) {
    return in_file(__builtin_return_address(0)) - 1;
}

static volatile uint64_t planted;
static const uint32_t planted_line = __LINE__ + 3;

static inline __attribute__((always_inline)) void guest(void) {
    planted = caller_address();
}

static __attribute__((noinline)) void host(void) {
    guest();
}

#define PASTE(word) word##word##word##word
#define FOURFOLD(word) PASTE(word)
#define LONG_NAME FOURFOLD(FOURFOLD(FOURFOLD(FOURFOLD(sixteen_letters_))))
#define LONG_SIZE 600

/* So long a name that the answers to one question take several replies. It is never called. */
static void LONG_NAME(void) {
    __asm__ volatile(".skip " G_STRINGIFY(LONG_SIZE));
}

static void setup(void) {
    own_path = g_file_read_link("/proc/self/exe", NULL);
    g_unsetenv("DEBUGINFOD_URLS");

    g_autoptr(File) file = file_new(open(own_path, O_RDONLY), own_path);
    own_id = g_strdup(file->build_id);
    host();
    fixture_setup();
}

static void teardown(void) {
    fixture_teardown();
    g_free(own_path);
    g_free(own_id);
}

START_TEST(gives_bytes_symbols_and_places) {
    g_autoptr(Natives) natives = natives_new(true);
    struct native *native = natives_find(natives, &nobody, own_path, own_id);
    const struct native_symbol *symbol = native_symbol(native, planted);
    const struct native_chain *chain = native_locate(native, planted);

    ck_assert_str_eq(symbol->name, "host");
    ck_assert_uint_eq(symbol->start, in_file(host));
    ck_assert_mem_eq(native_bytes(native, symbol->start, symbol->size).data, host, symbol->size);
    ck_assert(native_bytes(native, in_file((const void *)&planted), 1).failed);
    ck_assert_uint_eq(chain->count, 2);
    ck_assert_str_eq(chain->places[0].name, "host");
    ck_assert_str_eq(chain->places[1].name, "guest");
    ck_assert_uint_eq(chain->places[1].line, planted_line - 1);
    ck_assert_uint_eq(chain->places[1].source_line, planted_line);
    ck_assert(g_str_has_suffix(chain->places[1].source_script, "tests/unit/client/native.c"));
    ck_assert_ptr_eq(native_locate(native, planted), chain);
}

START_TEST(addresses_are_located_together_as_they_are_alone) {
    g_autoptr(Natives) natives = natives_new(true);
    struct native *native = natives_find(natives, &nobody, own_path, own_id);
    uint64_t addresses[LONG_SIZE];

    for (size_t i = 0; i < LONG_SIZE; i++)
        addresses[i] = in_file(LONG_NAME) + i;
    addresses[100] = planted;
    addresses[200] = 1;

    const struct native_chain *known = native_locate(native, addresses[300]);
    native_locate_ahead(native, addresses, LONG_SIZE);
    ck_assert_ptr_eq(native_locate(native, addresses[300]), known);
    ck_assert_str_eq(native_locate(native, planted)->places[1].name, "guest");
    ck_assert_ptr_null(native_locate(native, 1));
    for (size_t i = 0; i < LONG_SIZE; i++)
        if (i != 100 && i != 200)
            ck_assert(g_str_equal(native_locate(native, addresses[i])->places[0].name,
                                  G_STRINGIFY(LONG_NAME)));
}

START_TEST(another_build_is_not_taken) {
    g_autoptr(Natives) natives = natives_new(true);
    struct native *native = natives_find(natives, &nobody, own_path, _i ? "0123456789abcdef" : "");

    ck_assert_ptr_null(native_locate(native, planted));
    ck_assert_ptr_null(native_symbol(native, planted));
    ck_assert(native_bytes(native, planted, 1).failed);
}

/* Under a managed frame, `one` keeps the function that was called, and `all` what is in it too. */
START_TEST(shapes_apply_to_inlined_functions) {
    const uint32_t frames[] = {
        fixture_frame((struct profile_owner){"script", "", .module = "[jit]", .build_id = ""},
                      (struct profile_frame){.tier = PROFILE_TIER_OPTIMIZED}),
        fixture_frame((struct profile_owner){"host", "", .module = own_path, .build_id = own_id},
                      (struct profile_frame){.address = planted, .tier = PROFILE_TIER_NATIVE}),
    };

    fixture_sample(frames, G_N_ELEMENTS(frames), 5 * NS_PER_MS, PROFILE_END_ROOT);
    fixture_assert_row(fixture_json("a --native all"), "host", 5, 0);
    fixture_assert_row(fixture_json("a --native all"), "guest", 5, 5);
    fixture_assert_row(fixture_json("a --native one"), "host", 5, 5);
    fixture_assert_row(fixture_json("a --native none --focus guest"), "script", 5, 5);
    fixture_assert_row(fixture_json("a --native all --no-debug-info"), "host", 5, 5);
}

/* Headers, which this process reads, and the rest, which the sandbox does. */
START_TEST(damaged_files_do_no_harm) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autofree char *path = g_canonicalize_filename("copy", NULL);
    g_autofree char *bytes = NULL;
    size_t size, n_located = 0;

    ck_assert(g_file_get_contents(own_path, &bytes, &size, NULL));
    for (int i = 0; i < MUTATIONS; i++) {
        size_t from = i % 2 ? ((const Elf64_Ehdr *)bytes)->e_shoff : 0;
        auto_close int fd = open(path, O_WRONLY | O_CREAT, 0600);

        ck_assert_int_eq(fd_write_all(fd, bytes, size), 0);
        for (int k = 0; k < BYTES_MUTATED; k++)
            ck_assert_int_eq(pwrite(fd, &(uint8_t){g_rand_int(random)}, 1,
                                    g_rand_int_range(random, (int)from, (int)size)),
                             1);

        g_autoptr(Natives) natives = natives_new(true);
        struct native *native = natives_find(natives, &nobody, path, own_id);
        n_located += native_locate(native, planted) != NULL;
        native_symbol(native, planted);
        native_import(native, planted);
        ck_assert_uint_le(native_bytes(native, planted, 64).size, 64);
    }
    ck_assert_uint_gt(n_located, 0);
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, setup, teardown);
    tcase_add_test(tests, gives_bytes_symbols_and_places);
    tcase_add_test(tests, addresses_are_located_together_as_they_are_alone);
    tcase_add_loop_test(tests, another_build_is_not_taken, 0, 2);
    tcase_add_test(tests, shapes_apply_to_inlined_functions);
    tcase_add_test(tests, damaged_files_do_no_harm);
}
