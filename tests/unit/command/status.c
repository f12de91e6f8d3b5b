#include "client/command/status.h"

#include <glib.h>
#include <string.h>

#include "tests/unit/unit.h"

/* With runs of spaces made one. */
static char *print(const char *json) {
    json_auto_t *status = json_loads(json, 0, NULL);
    g_autoptr(GRegex) spaces = g_regex_new(" +", 0, 0, NULL);
    g_autofree char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);

    ck_assert_ptr_nonnull(status);
    status_print(out, status);
    fclose(out);
    return g_regex_replace_literal(spaces, text, -1, 0, " ", 0, NULL);
}

START_TEST(counts_of_zero_are_left_out) {
    g_autofree char *text = print("{\"samples\": 200, \"stored\": 150, \"pending\": 0,"
                                  " \"lost\": 50, \"dropped\": {\"ring_full\": 50, \"other\": 0},"
                                  " \"unnamed\": {\"no_symbol\": 0}, \"events\": {\"idle\": 0}}");

    ck_assert_str_eq(strstr(text, "Samples taken"), "Samples taken 200\n"
                                                    " stored 150 (75.0%)\n"
                                                    " lost 50 (25.0%)\n"
                                                    "Samples lost, by reason 50\n"
                                                    " ring full 50 (100.0%)\n");
}
END_TEST

START_TEST(a_strangers_status_stays_text) {
    g_autofree char *text =
        print("{\"version\": \"\\u001b[2J\", \"scope\": 7, \"samples\": -1, \"ends\": [1],"
              " \"recordings\": [null, {\"pids\": 1, \"start_ns\": 9223372036854775807}],"
              " \"events\": {\"a\\nb%s\": 1}}");

    ck_assert_ptr_null(strchr(text, '\033'));
    ck_assert_ptr_nonnull(strstr(text, "b%s 1\n"));
    ck_assert_ptr_null(strstr(text, "a\nb"));
}
END_TEST

void unit_add_tests(TCase *tests) {
    tcase_add_test(tests, counts_of_zero_are_left_out);
    tcase_add_test(tests, a_strangers_status_stays_text);
}
