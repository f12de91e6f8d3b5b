#include "daemon/runtime/v8/build.h"

#include <errno.h>
#include <glib.h>

#define MAJOR_SYMBOL "_ZN2v88internal7Version6major_E"
#define MINOR_SYMBOL "_ZN2v88internal7Version6minor_E"
#define SIZES_SYMBOL "_ZN2v88internal11interpreter9Bytecodes14kBytecodeSizesE"
#define REASONS_SYMBOL "_ZZN2v88internal16GetBailoutReasonENS0_13BailoutReasonEE15error_messages_"
#define COLLECT_SYMBOL "_ZN2v88internal4Heap11MarkCompactEv"
#define COLLECT_BYTES 1024

/* Those of Node 18, whose dumps and maps have no columns. */
static const char *const logging_flags[] = {"_ZN2v88internal14FLAG_perf_profE",
                                            "_ZN2v88internal20FLAG_perf_basic_profE"};

#define NODE_18 10
#define NODE_20 11
#define NODE_22 12
#define NODE_24 13
#define NODE_26 14

/* clang-format off */
static const struct v8_build builds[] = {
    {NODE_18, 2,
     {.heap_state = 576, .heap_count = 40, .page_heap = 16, .feedback_waiting = 0x17,
      .function_shared = 24, .shared_script = 32, .shared_literal_id = 52, .bytecode_start = 56,
      .stream_start = 128, .code_flags = 48, .code_size = 40, .code_deopt_data = 16, .deopt_id = 56,
      .regexp_data = 24, .regexp_source = 24, .regexp_kind = 3, .baseline_kind = 11},
     .heap_isolate = 80, .code_container = 32, .code_marks = 16,
     .shared_scope = 16, .bytecode_positions = 32, .code_positions = 24, .position_flag_bits = 1,
     .deopt_literals = 32, .n_bytecodes = 198,
     .descriptors_start = 24, .free_below_map = 3},
    {NODE_20, 3,
     {.heap_state = 552, .heap_count = 24, .page_heap = 16, .feedback_waiting = 0x470000,
      .function_shared = 24, .shared_script = 32, .shared_literal_id = 52, .bytecode_start = 54,
      .stream_start = 16, .code_flags = 48, .code_size = 56, .code_deopt_data = 16, .deopt_id = 56,
      .regexp_data = 24, .regexp_source = 24, .regexp_frame_type = 27, .regexp_kind = 3,
      .baseline_kind = 11},
     .heap_isolate = 80, .code_marks = 52, .deoptimized_bit = 16,
     .shared_scope = 16, .bytecode_positions = 32, .code_positions = 24, .position_flag_bits = 1,
     .deopt_literals = 32, .n_bytecodes = 198,
     .descriptors_start = 24, .free_below_map = 4},
    {NODE_22, 4,
     {.heap_state = 408, .heap_count = 24, .has_page_metadata = true, .page_heap = 24,
      .feedback_waiting = 0x470000,
      .function_shared = 32, .shared_script = 32, .shared_literal_id = 52, .bytecode_start = 64,
      .stream_start = 32, .code_flags = 48, .code_size = 52, .code_deopt_data = 8, .deopt_id = 56,
      .regexp_data = 24, .regexp_source = 24, .regexp_frame_type = 29, .regexp_kind = 3,
      .baseline_kind = 10},
     .heap_isolate = 24, .code_marks = 48, .deoptimized_bit = 29,
     .shared_scope = 16, .bytecode_positions = 24, .code_positions = 16, .position_flag_bits = 1,
     .module_scope_type = 3, .deopt_literals = 32, .n_bytecodes = 203,
     .descriptors_start = 24, .free_below_map = 4},
    {NODE_24, 6,
     {.heap_state = 544, .heap_count = 24, .has_page_metadata = true, .page_heap = 64,
      .feedback_waiting = 0x30000,
      .function_shared = 32, .shared_script = 40, .shared_literal_id = 60, .bytecode_start = 64,
      .stream_start = 32, .code_flags = 52, .code_size = 56, .code_deopt_data = 8, .deopt_id = 64,
      .regexp_source = 16, .regexp_frame_type = 31, .regexp_kind = 3, .baseline_kind = 10},
     .heap_isolate = 24, .code_marks = 52, .deoptimized_bit = 6,
     .shared_scope = 24, .bytecode_positions = 24, .code_positions = 16, .position_flag_bits = 1,
     .scope_starts_with_position = true, .module_scope_type = 5, .maglev_by_exits = true,
     .deopt_literals = 40, .n_bytecodes = 208,
     .descriptors_start = 24, .free_below_map = 4, .free_in_words = true},
    {NODE_26, 6,
     {.heap_state = 552, .heap_count = 24, .has_page_metadata = true, .page_heap = 64,
      .feedback_waiting = 0x30000,
      .function_shared = 32, .shared_script = 40, .shared_literal_id = 60, .bytecode_start = 64,
      .stream_start = 32, .code_flags = 52, .code_size = 56, .code_deopt_data = 8, .deopt_id = 64,
      .regexp_source = 16, .regexp_frame_type = 23, .regexp_kind = 4, .baseline_kind = 11},
     .heap_isolate = 8, .code_marks = 52, .deoptimized_bit = 7,
     .shared_scope = 24, .bytecode_positions = 24, .code_positions = 16, .position_flag_bits = 2,
     .scope_starts_with_position = true, .module_scope_type = 5, .deopt_literals = 40,
     .n_bytecodes = 212,
     .descriptors_start = 32, .free_below_map = 5, .free_in_words = true},
};
/* clang-format on */

/* A v8dbg_ symbol, and the versions that have it: to look for one in vain takes milliseconds. */
struct constant {
    const char *name;
    uint8_t first;
    uint8_t last;
    int32_t value;
};

/* The value is the class whose instance type it gives. */
static const struct constant types[] = {
    {"type_JSFunction__JS_FUNCTION_TYPE", NODE_18, NODE_26, V8_FUNCTION},
    {"type_SharedFunctionInfo__SHARED_FUNCTION_INFO_TYPE", NODE_18, NODE_26, V8_SHARED},
    {"type_Script__SCRIPT_TYPE", NODE_18, NODE_26, V8_SCRIPT},
    {"type_DebugInfo__DEBUG_INFO_TYPE", NODE_18, NODE_26, V8_DEBUG_INFO},
    {"type_BytecodeArray__BYTECODE_ARRAY_TYPE", NODE_18, NODE_26, V8_BYTECODE},
    {"type_Code__CODE_TYPE", NODE_18, NODE_26, V8_CODE},
    {"type_Code__CODE_TYPE", NODE_18, NODE_18, V8_STREAM},
    {"type_InstructionStream__INSTRUCTION_STREAM_TYPE", NODE_20, NODE_26, V8_STREAM},
    {"type_FixedArray__FIXED_ARRAY_TYPE", NODE_18, NODE_20, V8_DEOPT_DATA},
    {"type_TrustedFixedArray__TRUSTED_FIXED_ARRAY_TYPE", NODE_22, NODE_22, V8_DEOPT_DATA},
    {"type_ProtectedFixedArray__PROTECTED_FIXED_ARRAY_TYPE", NODE_24, NODE_26, V8_DEOPT_DATA},
    {"type_JSRegExp__JS_REG_EXP_TYPE", NODE_18, NODE_22, V8_REGEXP},
    {"type_IrRegExpData__IR_REG_EXP_DATA_TYPE", NODE_24, NODE_26, V8_REGEXP},
    {"type_FeedbackVector__FEEDBACK_VECTOR_TYPE", NODE_18, NODE_26, V8_FEEDBACK},
    {"type_ScopeInfo__SCOPE_INFO_TYPE", NODE_18, NODE_26, V8_SCOPE},
    {"type_WeakArrayList__WEAK_ARRAY_LIST_TYPE", NODE_18, NODE_26, V8_WEAK_LIST},
    {"type_ByteArray__BYTE_ARRAY_TYPE", NODE_18, NODE_26, V8_BYTES},
    {"type_TrustedByteArray__TRUSTED_BYTE_ARRAY_TYPE", NODE_22, NODE_26, V8_TRUSTED_BYTES},
    {"type_InterpreterData__INTERPRETER_DATA_TYPE", NODE_18, NODE_26, V8_INTERPRETER_DATA},
    {"type_SharedFunctionInfoWrapper__SHARED_FUNCTION_INFO_WRAPPER_TYPE", NODE_24, NODE_26,
     V8_SHARED_WRAPPER},
};

static const char *const bulk_symbols[V8_BULK_CLASSES] = {
    [V8_BULK_MAP] = "type_Map__MAP_TYPE",
    [V8_BULK_ARRAY] = "type_FixedArray__FIXED_ARRAY_TYPE",
    [V8_BULK_DOUBLES] = "type_FixedDoubleArray__FIXED_DOUBLE_ARRAY_TYPE",
    [V8_BULK_WEAK_ARRAY] = "type_WeakFixedArray__WEAK_FIXED_ARRAY_TYPE",
    [V8_BULK_PROPERTIES] = "type_PropertyArray__PROPERTY_ARRAY_TYPE",
    [V8_BULK_DESCRIPTORS] = "type_DescriptorArray__DESCRIPTOR_ARRAY_TYPE",
    [V8_BULK_FIRST_CONTEXT] = "FirstContextType",
    [V8_BULK_LAST_CONTEXT] = "LastContextType",
    [V8_BULK_PROXY] = "type_JSProxy__JS_PROXY_TYPE",
};

enum verdict {
    UNKNOWN_VERSION,
    UNDESCRIBED,
    DIFFERENT,
    KNOWN,
};

struct facts {
    uint64_t major_address;
    uint64_t sizes_address;
    uint64_t reasons_address;
    uint64_t flag_addresses[G_N_ELEMENTS(logging_flags)];
    uint32_t major;
    uint32_t minor;
    uint32_t verdict;
    uint16_t types[V8_CLASSES];
    uint16_t bulk_types[V8_BULK_CLASSES];
};

G_STATIC_ASSERT(sizeof(struct facts) <= sizeof(struct runtime_facts));

static const struct v8_build *find_build(const struct facts *facts) {
    for (size_t i = 0; i < G_N_ELEMENTS(builds); i++)
        if (builds[i].major == facts->major && builds[i].minor == facts->minor)
            return &builds[i];
    return NULL;
}

static bool applies(const struct constant *constant, const struct v8_build *build) {
    return constant->first <= build->major && build->major <= constant->last;
}

static bool read_constant(const struct runtime_probe *probe, const struct constant *constant,
                          int32_t *value) {
    g_autofree char *symbol = g_strconcat("v8dbg_", constant->name, NULL);

    return probe->read(probe, symbol, value, sizeof(*value));
}

static bool agrees(const struct runtime_probe *probe, const struct v8_build *build) {
    const struct v8_layout *layout = &build->layout;
    const struct constant expected[] = {
        {"TaggedSize", NODE_18, NODE_26, V8_WORD},
        {"SmiShiftSize", NODE_18, NODE_26, V8_SMI_SHIFT - 1},
        {"CodeKindBaseline", NODE_18, NODE_26, layout->baseline_kind},
        {"frametype_IrregexpFrame", NODE_20, NODE_26, layout->regexp_frame_type},
        {"class_Map__instance_type__uint16_t", NODE_18, NODE_26, V8_MAP_TYPE},
        {"class_String__length__int32_t", NODE_18, NODE_26, V8_STRING_LENGTH},
        {"class_Script__source__Object", NODE_18, NODE_26, V8_SCRIPT_SOURCE},
        {"class_JSFunction__shared__SharedFunctionInfo", NODE_18, NODE_26, layout->function_shared},
        {"class_SharedFunctionInfo__flags__int", NODE_18, NODE_26,
         layout->shared_literal_id - V8_FLAGS_TO_LITERAL_ID},
        {"class_BytecodeArray__data__uintptr_t", NODE_18, NODE_26, layout->bytecode_start},
        {"class_Code__instruction_start__uintptr_t", NODE_18, NODE_18, layout->stream_start},
        {"class_InstructionStream__instruction_start__uintptr_t", NODE_20, NODE_26,
         layout->stream_start},
        {"class_Code__source_position_table__ByteArray", NODE_20, NODE_20, build->code_positions},
        {"class_Code__flags__uint32_t", NODE_22, NODE_26, layout->code_flags},
        {"class_Code__instruction_size__int", NODE_22, NODE_26, layout->code_size},
        {"DeoptimizationDataOptimizationIdIndex", NODE_20, NODE_26,
         (layout->deopt_id - V8_ARRAY_DATA) / V8_WORD},
        {"DeoptimizationDataLiteralArrayIndex", NODE_20, NODE_26,
         (build->deopt_literals - V8_ARRAY_DATA) / V8_WORD},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(expected); i++) {
        int32_t value;

        if (applies(&expected[i], build) &&
            (!read_constant(probe, &expected[i], &value) || value != expected[i].value))
            return false;
    }
    return true;
}

/* Whether x86-64 code has an `inc` or an `add $1` of what is at `offset` from a register. */
static bool increments(const uint8_t *code, size_t size, uint32_t offset) {
    const uint8_t inc = 0xff, add = 0x83, no_index = 0x24;

    for (size_t i = 3; i + sizeof(offset) < size; i++) {
        uint8_t opcode = code[i - 2 - (code[i - 1] == no_index)];

        if (memcmp(code + i, &offset, sizeof(offset)) == 0 &&
            (opcode == inc || (opcode == add && code[i + sizeof(offset)] == 1)))
            return true;
    }
    return false;
}

/* From Node 24 a stripped binary has no symbol for it. It sets the state, and then counts. */
static bool has_unnamed_collector(const struct runtime_probe *probe,
                                  const struct v8_layout *layout) {
    struct cursor text = probe->section(probe, ".text", &(uint64_t){0});
    const uint32_t store[] = {layout->heap_state, V8_STATE_MARK_COMPACT};

    while (cursor_left(&text)) {
        const uint8_t *at =
            memmem(text.data + text.offset, cursor_left(&text), store, sizeof(store));

        if (!at)
            break;
        cursor_seek(&text, (size_t)(at - text.data) + sizeof(store));
        if (increments(text.data + text.offset, MIN(cursor_left(&text), COLLECT_BYTES),
                       layout->heap_state + layout->heap_count))
            return true;
    }
    return false;
}

/* No symbol describes the heap, but the function that counts its collections holds the offset. */
static bool counts_collections_there(const struct runtime_probe *probe,
                                     const struct v8_layout *layout) {
    uint32_t offset = layout->heap_state + layout->heap_count;
    uint8_t code[COLLECT_BYTES];

    if (!probe->read(probe, COLLECT_SYMBOL, code, sizeof(code)))
        return has_unnamed_collector(probe, layout);
    return memmem(code, sizeof(code), &offset, sizeof(offset));
}

static void read_bulk_types(const struct runtime_probe *probe, const struct v8_build *build,
                            struct facts *facts) {
    uint16_t found[V8_BULK_CLASSES];

    for (size_t i = 0; i < V8_BULK_CLASSES; i++) {
        int32_t type = 0;

        if (bulk_symbols[i] && !read_constant(probe, &(struct constant){bulk_symbols[i]}, &type))
            return;
        found[i] = (uint16_t)type;
    }
    found[V8_BULK_FREE] = found[V8_BULK_MAP] - build->free_below_map;
    memcpy(facts->bulk_types, found, sizeof(found));
}

static enum verdict judge(const struct runtime_probe *probe, struct facts *facts) {
    if (!probe->read(probe, MAJOR_SYMBOL, &facts->major, sizeof(facts->major)) ||
        !probe->read(probe, MINOR_SYMBOL, &facts->minor, sizeof(facts->minor)))
        return UNKNOWN_VERSION;

    const struct v8_build *build = find_build(facts);
    if (!build)
        return UNKNOWN_VERSION;
    for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
        int32_t type;

        if (!applies(&types[i], build))
            continue;
        if (!read_constant(probe, &types[i], &type))
            return UNDESCRIBED;
        facts->types[types[i].value] = (uint16_t)type;
    }
    if (!agrees(probe, build) || !counts_collections_there(probe, &build->layout))
        return DIFFERENT;
    read_bulk_types(probe, build, facts);
    facts->major_address = probe->address(probe, MAJOR_SYMBOL);
    facts->sizes_address = probe->address(probe, SIZES_SYMBOL);
    facts->reasons_address = probe->address(probe, REASONS_SYMBOL);
    for (size_t i = 0; build->major == NODE_18 && i < G_N_ELEMENTS(logging_flags); i++)
        facts->flag_addresses[i] = probe->address(probe, logging_flags[i]);
    return KNOWN;
}

void v8_survey(const struct runtime_probe *probe, struct runtime_facts *facts) {
    struct facts found = {0};

    found.verdict = judge(probe, &found);
    memcpy(facts, &found, sizeof(found));
}

static int refuse(const char **problem, const char *why) {
    *problem = why;
    return -ENOTSUP;
}

int v8_build_check(const struct runtime_facts *facts, uint64_t bias, struct memory *memory,
                   struct v8_build *build, const char **problem) {
    struct facts found;

    memcpy(&found, facts, sizeof(found));
    const struct v8_build *known = find_build(&found);
    if (!known)
        return refuse(problem, "its V8 is not that of Node 18, 20, 22, 24 or 26");
    if (found.verdict == UNDESCRIBED)
        return refuse(problem, "it lacks V8's postmortem symbols");
    if (found.verdict != KNOWN)
        return refuse(problem, "its objects are not laid out as in Node's own builds");

    *build = *known;
    memcpy(build->layout.types, found.types, sizeof(found.types));
    memcpy(build->bulk_types, found.bulk_types, sizeof(found.bulk_types));
    build->reasons = found.reasons_address ? bias + found.reasons_address : 0;
    if (found.sizes_address)
        memory_read(memory, bias + found.sizes_address, build->bytecode_sizes,
                    (size_t)V8_OPERAND_SCALES * build->n_bytecodes);
    for (size_t i = 0; i < G_N_ELEMENTS(logging_flags); i++)
        if (found.flag_addresses[i])
            build->logging_flags[i] = bias + found.flag_addresses[i];

    uint64_t major = memory_uint(memory, bias + found.major_address, sizeof(found.major));
    return memory->failed || major != build->major ? -EAGAIN : 0;
}

bool v8_build_omits_columns(const struct v8_build *build, struct memory *memory) {
    for (size_t i = 0; i < G_N_ELEMENTS(build->logging_flags); i++)
        if (build->logging_flags[i] && memory_uint(memory, build->logging_flags[i], 1))
            return true;
    return false;
}
