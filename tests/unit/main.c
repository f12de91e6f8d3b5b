#include <errno.h>
#include <stdlib.h>

#include "tests/unit/unit.h"

int main(void) {
    Suite *suite = suite_create(program_invocation_short_name);
    TCase *tests = tcase_create("unit");

    unit_add_tests(tests);
    suite_add_tcase(suite, tests);

    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
