/* What the JVM knows about why a method is not faster: its state, and its history of traps. */
#include "daemon/runtime/hotspot/vm.h"

#define REASON_PREFIX "Deoptimization::Reason_"
#define STATE_SHIFT_OF_17 24
#define STATE_SHIFT 7
#define HUGE_METHOD_LIMIT 8000

static void find_reasons(struct hotspot_history *history, struct hotspot_tables *tables) {
    /* The last reason, and those after it, have no counter. */
    uint64_t count = MIN(STATIC(REASON_PREFIX "tenured"), HOTSPOT_REASONS_MAX);
    GHashTableIter each;
    void *name, *value;

    g_hash_table_iter_init(&each, tables->values);
    while (g_hash_table_iter_next(&each, &name, &value)) {
        const char *reason =
            g_str_has_prefix(name, REASON_PREFIX) ? (char *)name + strlen(REASON_PREFIX) : "";

        if (g_ascii_islower(*reason) && GPOINTER_TO_SIZE(value) < count)
            g_strlcpy(history->reasons[GPOINTER_TO_SIZE(value)], reason, HOTSPOT_REASON_SIZE);
    }
}

void hotspot_describe_history(struct hotspot_vm *vm, struct hotspot_tables *tables,
                              struct memory *memory) {
    struct hotspot_history *history = &vm->history;
    uint64_t excluded = tables->variables[HOTSPOT_HUGE_METHODS_EXCLUDED];

    /* After 17 the state has a member of its own, which the tables leave out. */
    vm->layout.method_state = vm->version == 17
                                  ? OFFSET("Method::_access_flags")
                                  : OFFSET("Method::_intrinsic_id") - sizeof(uint32_t);
    vm->layout.method_state_shift = vm->version == 17 ? STATE_SHIFT_OF_17 : STATE_SHIFT;
    history->method_data = OFFSET("Method::_method_data");
    history->method = OFFSET("MethodData::_method");
    history->discarded = OFFSET("MethodData::_compiler_counters._nof_decompiles");
    history->overflow = OFFSET("MethodData::_compiler_counters._nof_overflow_traps");
    history->traps = OFFSET("MethodData::_compiler_counters._trap_hist._array[0]");
    history->huge_excluded = !excluded || memory_uint(memory, excluded, 1);
    find_reasons(history, tables);
}

static void add_traps(const struct hotspot_history *history, struct memory *memory, uint64_t method,
                      struct code *code) {
    uint64_t data = memory_word(memory, method + history->method_data);
    uint8_t traps[HOTSPOT_REASONS_MAX];

    if (!data)
        return;
    memory_read(memory, data + history->traps, traps, sizeof(traps));

    uint64_t discarded = memory_uint(memory, data + history->discarded, sizeof(uint32_t));
    uint64_t overflow = memory_uint(memory, data + history->overflow, sizeof(uint32_t));
    uint64_t explained = 0;
    if (memory_word(memory, data + history->method) != method)
        return;
    for (size_t i = 0; i < HOTSPOT_REASONS_MAX; i++) {
        uint64_t total = *history->reasons[i] ? traps[i] : 0;

        /* The counters that are full share another. */
        if (total == UINT8_MAX) {
            total = MIN(total + overflow, UINT32_MAX);
            overflow = 0;
        }
        if (total)
            code_add_remark(code, PROFILE_REMARK_DEOPTIMIZED, history->reasons[i], total);
        explained += total;
    }
    if (discarded > explained)
        code_add_remark(code, PROFILE_REMARK_DEOPTIMIZED, "in inlined code, or invalidated",
                        discarded - explained);
}

static const char *find_obstacle(const struct hotspot_vm *vm, struct memory *memory,
                                 uint64_t method, uint64_t state) {
    uint64_t const_method = memory_word(memory, method + vm->layout.method_const);
    uint64_t size =
        memory_uint(memory, const_method + vm->layout.code_size.offset, sizeof(uint16_t));

    if (size > HUGE_METHOD_LIMIT && vm->history.huge_excluded)
        return "over " G_STRINGIFY(HUGE_METHOD_LIMIT) " bytes of bytecode";
    if (state & HOTSPOT_NO_C2)
        return state & HOTSPOT_NO_C1 ? "not compilable" : "not compilable by C2";
    return state & HOTSPOT_NO_OSR ? "its loops are not compilable by C2" : NULL;
}

void hotspot_add_remarks(const struct hotspot_vm *vm, struct memory *memory, uint64_t method,
                         uint64_t state, struct code *code) {
    state |= hotspot_state(memory, &vm->layout, method);

    const char *obstacle = find_obstacle(vm, memory, method, state);
    if (obstacle)
        code_add_remark(code, PROFILE_REMARK_NOT_OPTIMIZABLE, obstacle, 1);
    if (state & HOTSPOT_QUEUED && code->tier != PROFILE_TIER_OPTIMIZED)
        code_add_remark(code, PROFILE_REMARK_WAITING, "queued for compilation", 1);
    add_traps(&vm->history, memory, method, code);
}
