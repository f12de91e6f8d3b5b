/* Shows a STATUS (lib/control/message.h) to people. It may come from a stranger's file. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* Counts of zero are left out. */
void status_print(FILE *out, const json_t *status);
