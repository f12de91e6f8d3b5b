/* jitprof-ctl heap. What fails is logged. */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

/* Says whether it will pause the process, takes a census, and has the daemon store it. */
int heap_take(uint32_t pid, json_t **heap);

void heap_print_taken(FILE *out, const json_t *heap);
