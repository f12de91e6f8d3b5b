/* jitprof-ctl heap. What fails is logged. */
#pragma once

#include <jansson.h>
#include <stdint.h>

/* Says whether it will pause the process, takes a census, and has the daemon store it. */
int heap_take(uint32_t pid, json_t **heap);

/* Prints it for people. */
int heap_show_taken(const json_t *heap);
