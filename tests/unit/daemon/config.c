#include <glib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/config.h"
#include "tests/unit/unit.h"

#define MEGA (UINT64_C(1) << 20)

static const struct {
    const char *key, *value;
    struct config result;
} accepted[] = {
    {"frequency", "0", {.frequency = 0}},
    {"frequency", " 099 ", {.frequency = 99}},
    {"frequency", "10000", {.frequency = 10000}},
    {"depth", "1", {.depth = 1}},
    {"depth", "2048", {.depth = 2048}},
    {"store-size", "1048576", {.store_size = MEGA}},
    {"store-size", "1024k", {.store_size = MEGA}},
    {"store-size", "500MB", {.store_size = 500 * MEGA}},
    {"store-size", "1.5 GiB", {.store_size = 1536 * MEGA}},
    {"store-size", "2T", {.store_size = 2 * MEGA * MEGA}},
};

static const struct {
    const char *key, *value;
} refused[] = {
    {"frequency", ""},       {"frequency", "-1"},
    {"frequency", "10001"},  {"frequency", "1k"},
    {"frequency", "1.5"},    {"frequency", "0x10"},
    {"frequency", "1e2"},    {"frequency", "nan"},
    {"frequency", "49\n50"}, {"frequency", "\u0664\u0669"},
    {"frequency", "4\xff"},  {"frequency", "18446744073709551617"},
    {"depth", "0"},          {"depth", "2049"},
    {"store-size", "1023K"}, {"store-size", "G"},
    {"store-size", "5X"},    {"store-size", "99999999999T"},
    {"speed", "1"},
};

START_TEST(a_value_sets_its_own_setting) {
    struct config config = {0};

    ck_assert_pstr_eq(config_set(&config, accepted[_i].key, accepted[_i].value), NULL);
    ck_assert_uint_eq(config.frequency, accepted[_i].result.frequency);
    ck_assert_uint_eq(config.depth, accepted[_i].result.depth);
    ck_assert_uint_eq(config.store_size, accepted[_i].result.store_size);
}
END_TEST

START_TEST(a_refusal_names_the_setting_and_changes_nothing) {
    struct config config = {.frequency = 7, .depth = 7, .store_size = 7};
    g_autofree char *problem = config_set(&config, refused[_i].key, refused[_i].value);

    ck_assert_msg(problem && strstr(problem, refused[_i].key), "\"%s\" was taken",
                  refused[_i].value);
    ck_assert(config.frequency == 7 && config.depth == 7 && config.store_size == 7);
}
END_TEST

START_TEST(a_file_from_windows_is_read) {
    static const char text[] = "\xef\xbb\xbf[daemon]\r\n# slower\r\nfrequency = 19 \r\n";
    int fd = memfd_create("config", 0);
    g_autofree char *option = g_strdup_printf("--config=/proc/self/fd/%d", fd);
    struct config config;

    ck_assert_int_eq(write(fd, text, strlen(text)), strlen(text));
    ck_assert_int_eq(config_load(&config, 2, (char *[]){"jitprofd", option, NULL}), 0);
    ck_assert_uint_eq(config.frequency, 19);
    close(fd);
}
END_TEST

void unit_add_tests(TCase *tests) {
    tcase_add_test(tests, a_file_from_windows_is_read);
    tcase_add_loop_test(tests, a_value_sets_its_own_setting, 0, G_N_ELEMENTS(accepted));
    tcase_add_loop_test(tests, a_refusal_names_the_setting_and_changes_nothing, 0,
                        G_N_ELEMENTS(refused));
}
