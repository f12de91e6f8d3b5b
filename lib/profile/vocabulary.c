#include "lib/profile/vocabulary.h"

const char *const profile_tier_names[PROFILE_TIER_COUNT] = {
    [PROFILE_TIER_JIT] = "jit",           [PROFILE_TIER_INTERPRETED] = "interpreted",
    [PROFILE_TIER_BASELINE] = "baseline", [PROFILE_TIER_OPTIMIZED] = "optimized",
    [PROFILE_TIER_REGEXP] = "regexp",     [PROFILE_TIER_STUB] = "stub",
    [PROFILE_TIER_NATIVE] = "native",     [PROFILE_TIER_KERNEL] = "kernel",
};

const char *const profile_end_names[PROFILE_END_COUNT] = {
    [PROFILE_END_ROOT] = "root",
    [PROFILE_END_KERNEL_ONLY] = "kernel_only",
    [PROFILE_END_DEPTH_LIMIT] = "depth_limit",
    [PROFILE_END_UNREADABLE_STACK] = "unreadable_stack",
    [PROFILE_END_NOT_CODE] = "not_code",
    [PROFILE_END_NO_TABLE] = "no_table",
    [PROFILE_END_NO_FRAME_POINTER] = "no_frame_pointer",
    [PROFILE_END_UNSUPPORTED_RULE] = "unsupported_rule",
    [PROFILE_END_STACK_COPY_SHORT] = "stack_copy_short",
    [PROFILE_END_CODE_REPLACED] = "code_replaced",
    [PROFILE_END_UNSUPPORTED_ABI] = "unsupported_abi",
    [PROFILE_END_RUNTIME_FRAME] = "runtime_frame",
};

const char *const profile_walker_names[PROFILE_WALKER_COUNT] = {
    [PROFILE_WALKER_REGISTERS] = "registers", [PROFILE_WALKER_KERNEL] = "kernel",
    [PROFILE_WALKER_EH_FRAME] = "eh_frame",   [PROFILE_WALKER_FRAME_POINTER] = "frame_pointer",
    [PROFILE_WALKER_JIT_RULE] = "jit_rule",   [PROFILE_WALKER_INFERRED] = "inferred",
    [PROFILE_WALKER_SIGNAL] = "signal",       [PROFILE_WALKER_INLINED] = "inlined",
    [PROFILE_WALKER_RUNTIME] = "runtime",     [PROFILE_WALKER_INTERPRETER] = "interpreter",
    [PROFILE_WALKER_SCOPE] = "scope",         [PROFILE_WALKER_CLASS] = "class",
};

const char *const profile_remark_names[PROFILE_REMARK_COUNT] = {
    [PROFILE_REMARK_COMPILED] = "compiled",
    [PROFILE_REMARK_DEOPTIMIZED] = "deoptimized",
    [PROFILE_REMARK_NOT_OPTIMIZABLE] = "not_optimizable",
    [PROFILE_REMARK_WAITING] = "waiting",
};

const char *const profile_unnamed_names[PROFILE_UNNAMED_COUNT] = {
    [PROFILE_NAMED] = "named",
    [PROFILE_UNNAMED_NO_SYMBOL] = "no_symbol",
    [PROFILE_UNNAMED_NO_BINARY] = "no_binary",
    [PROFILE_UNNAMED_NO_CODE_MAP] = "no_code_map",
    [PROFILE_UNNAMED_NOT_ANNOUNCED] = "not_announced",
    [PROFILE_UNNAMED_AMBIGUOUS] = "ambiguous",
    [PROFILE_UNNAMED_NO_MAPPING] = "no_mapping",
    [PROFILE_UNNAMED_UNREAD] = "unread",
};
