/* What every unit test program shares: it defines unit_add_tests(), and main.c runs them. */
#pragma once

#include <check.h>

void unit_add_tests(TCase *tests);
