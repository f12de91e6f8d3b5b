/* Confines the worker before it reads anything that a target made. */
#pragma once

#include <stdbool.h>

/*
 * From here on the process can only compute, map files privately, talk on `socket` and write to
 * `result`, within limits of CPU, memory and time. Anything else kills it.
 */
bool sandbox_enter(int socket, int result);
