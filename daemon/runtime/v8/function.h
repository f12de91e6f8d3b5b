/* What one of V8's SharedFunctionInfos is called, and where it is. The heap is hostile. */
#pragma once

#include "daemon/codemap/event.h"
#include "daemon/runtime/v8/script.h"

struct v8_function {
    uint32_t literal_id;
    struct v8_script *script;
    char *name; /* may be empty */
    struct v8_place start;
};

/* Returns whether the memory has not failed. Clear the function either way. */
bool v8_function_read(struct v8_function *function, const struct v8_heap *heap,
                      struct v8_scripts *scripts, uint32_t thread, uint64_t shared);
void v8_function_clear(struct v8_function *function);

/* With new strings. */
struct code_owner v8_function_owner(const struct v8_function *function);
