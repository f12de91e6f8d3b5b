/* The census of a collector that reports through libjitprof: it comes with its next collection. */
#pragma once

#include "client/control/control.h"

/*
 * Switches its heap detail on for as long as `control` is open, and waits. Sets *heap to a new
 * object, as censuses_describe() has them. `title` names the process. What fails is logged.
 */
int heap_await(struct control *control, uint32_t pid, const char *title, json_t **heap);
