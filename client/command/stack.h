/* The present stacks of a process's threads, as docs/commands.md describes them. */
#pragma once

#include <jansson.h>
#include <stdint.h>
#include <stdio.h>

/* Asks the daemon. Every string in the result is printable. What fails is logged. */
int stack_fetch(uint32_t pid, json_t **stacks);

void stack_print(FILE *out, const json_t *stacks);
