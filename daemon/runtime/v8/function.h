/* What one of V8's SharedFunctionInfos is called, and where it is. The heap is hostile. */
#pragma once

#include "daemon/runtime/v8/script.h"

struct v8_function {
    uint64_t shared;
    uint64_t script_object;
    uint64_t data;     /* its bytecode, or what leads there */
    uint64_t bytecode; /* 0 until asked for */
    uint32_t literal_id;
    uint32_t flags;
    struct v8_script *script;
    struct v8_known_function known;
    GArray *positions; /* NULL until asked for */
};

/*
 * Returns whether the memory has not failed; clear the function either way. The result is right
 * only if the object was live throughout. `neighbour`, if any, was read just before and may well be
 * of the same script.
 */
bool v8_function_read(struct v8_function *function, const struct v8_heap *heap,
                      struct v8_scripts *scripts, uint32_t thread, uint64_t shared,
                      const struct v8_function *neighbour);
struct v8_function v8_function_copy(const struct v8_function *function);
void v8_function_clear(struct v8_function *function);

/* Fails the memory unless a live script lists it still, so that it has neither moved nor died. */
void v8_function_require_live(const struct v8_function *function, const struct v8_heap *heap,
                              struct v8_scripts *scripts);

/* The name of any SharedFunctionInfo (g_free), which may be empty. */
char *v8_function_name(const struct v8_heap *heap, uint64_t shared);

/* Its BytecodeArray, or 0 if V8 has thrown that away. */
uint64_t v8_function_bytecode(struct v8_function *function, const struct v8_heap *heap);

/* The struct v8_position of its bytecode, with a bias of 1. The function keeps them. */
const GArray *v8_function_positions(struct v8_function *function, const struct v8_heap *heap);
