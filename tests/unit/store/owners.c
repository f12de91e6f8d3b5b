#include "daemon/store/owners.h"

#include <glib.h>
#include <unistd.h>

#include "tests/unit/unit.h"

static char *file_with(const char *text) {
    char *path = NULL;

    close(g_file_open_tmp(NULL, &path, NULL));
    ck_assert(g_file_set_contents(path, text, -1, NULL));
    return path;
}

START_TEST(each_uid_has_an_owner) {
    g_autofree char *passwd = file_with("root:x:0:0::/:/bin/sh\n"
                                        "one:x:1000:1000::/:/bin/sh\n"
                                        "inside:x:100007:1::/:/bin/sh\n");
    g_autofree char *subuid = file_with("# one:5:1\n"
                                        "one:100000:65536\r\n"
                                        "\n"
                                        "broken:7\n"
                                        "1001:165535:100\n"
                                        "remote:300000:10\n"
                                        "one:0:2");
    const uid_t answers[][2] = {{0, 0},         {1, 1000},      {5, 5},           {1000, 1000},
                                {61183, 61183}, {61184, 0},     {65519, 0},       {65534, 65534},
                                {99999, 99999}, {100000, 1000}, {100007, 100007}, {165534, 1000},
                                {165535, 0},    {165536, 1001}, {165635, 165635}, {300009, 0}};
    struct owners *owners = owners_new(subuid, passwd);

    for (size_t i = 0; i < 2 * G_N_ELEMENTS(answers); i++)
        ck_assert_uint_eq(owners_find(owners, answers[i / 2][0]), answers[i / 2][1]);

    ck_assert(g_file_set_contents(subuid, "1002:100000:1\n", -1, NULL));
    owners_refresh(owners);
    ck_assert_uint_eq(owners_find(owners, 100000), 1002);

    unlink(passwd);
    unlink(subuid);
    owners_refresh(owners);
    ck_assert(owners_find(owners, 100000) == 100000 && owners_find(owners, 61184) == 0);
    owners_free(owners);
}

void unit_add_tests(TCase *tests) {
    tcase_add_test(tests, each_uid_has_an_owner);
}
