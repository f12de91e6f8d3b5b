/* Shows a STATUS (lib/control/message.h) to people. It may come from a stranger's file. */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

/* Counts of zero are left out. */
void status_print(FILE *out, const json_t *status);

/* A RECORDING in words (g_free): "pid 7 at 999 Hz, 2.5 s from 2027-01-02 14:05:30". */
char *status_describe_recording(const json_t *recording);
