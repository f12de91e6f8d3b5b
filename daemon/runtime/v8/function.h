/* What one of V8's SharedFunctionInfos is called, and where it is. The heap is hostile. */
#pragma once

#include "daemon/codemap/event.h"
#include "daemon/runtime/v8/script.h"

struct v8_function {
    uint64_t shared;
    uint32_t literal_id;
    struct v8_script *script;
    char *name;    /* may be empty */
    int32_t first; /* its positions */
    int32_t last;
    struct v8_place start;
    GArray *positions; /* NULL until asked for */
};

/* Returns whether the memory has not failed. Clear the function either way. */
bool v8_function_read(struct v8_function *function, const struct v8_heap *heap,
                      struct v8_scripts *scripts, uint32_t thread, uint64_t shared);
void v8_function_clear(struct v8_function *function);

/* With new strings. */
struct code_owner v8_function_owner(const struct v8_function *function, const struct v8_heap *heap);

/* Its BytecodeArray, or 0 if V8 has thrown that away. */
uint64_t v8_function_bytecode(const struct v8_function *function, const struct v8_heap *heap);

/* The struct v8_position of its bytecode, with a bias of 1. The function keeps them. */
const GArray *v8_function_positions(struct v8_function *function, const struct v8_heap *heap);
