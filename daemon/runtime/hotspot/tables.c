#include "daemon/runtime/hotspot/tables.h"

#include "daemon/runtime/hotspot/names.h"
#include "lib/base/cursor.h"

#define ENTRIES_MAX 4096
#define STRIDE_MAX 128

static const char *const variable_symbols[HOTSPOT_VARIABLE_COUNT] = {
    [HOTSPOT_STUB_LIST] = "_ZN12StubCodeDesc5_listE",
    [HOTSPOT_HUGE_METHODS_EXCLUDED] = "DontCompileHugeMethods",
    [HOTSPOT_USE_COMPRESSED] = "UseCompressedOops",
    [HOTSPOT_USE_Z] = "UseZGC",
    [HOTSPOT_Z_GENERATIONAL] = "ZGenerational",
    [HOTSPOT_Z_STALE_MASK] = "ZPointerLoadBadMask",
    [HOTSPOT_X_STALE_MASK] = "XAddressBadMask",
    [HOTSPOT_THAW_STUB] = "_ZN12StubRoutines10_cont_thawE",
    [HOTSPOT_BARRIER_STUB] = "_ZN12StubRoutines19_cont_returnBarrierE",
    [HOTSPOT_ENTRY_RETURN] = "_ZN17ContinuationEntry10_return_pcE",
    [HOTSPOT_CONTINUATION_TAIL] = "_ZN28jdk_internal_vm_Continuation12_tail_offsetE",
    [HOTSPOT_CHUNK_PARENT] = "_ZN26jdk_internal_vm_StackChunk14_parent_offsetE",
    [HOTSPOT_CHUNK_OWNER] = "_ZN26jdk_internal_vm_StackChunk12_cont_offsetE",
    [HOTSPOT_CHUNK_SP] = "_ZN26jdk_internal_vm_StackChunk10_sp_offsetE",
    [HOTSPOT_CHUNK_BOTTOM] = "_ZN26jdk_internal_vm_StackChunk14_bottom_offsetE",
    [HOTSPOT_CHUNK_STACK] = "_ZN23InstanceStackChunkKlass16_offset_of_stackE",
};

void hotspot_tables_survey(const struct runtime_probe *probe, struct runtime_facts *facts) {
    struct hotspot_facts found = {
        .fields = {probe->address(probe, "gHotSpotVMStructs"),
                   probe->address(probe, "gHotSpotVMStructEntryArrayStride"),
                   probe->address(probe, "gHotSpotVMStructEntryTypeNameOffset"),
                   probe->address(probe, "gHotSpotVMStructEntryFieldNameOffset"),
                   probe->address(probe, "gHotSpotVMStructEntryIsStaticOffset"),
                   probe->address(probe, "gHotSpotVMStructEntryOffsetOffset"),
                   probe->address(probe, "gHotSpotVMStructEntryAddressOffset")},
        .types = {probe->address(probe, "gHotSpotVMTypes"),
                  probe->address(probe, "gHotSpotVMTypeEntryArrayStride"),
                  probe->address(probe, "gHotSpotVMTypeEntryTypeNameOffset"),
                  .value = probe->address(probe, "gHotSpotVMTypeEntrySizeOffset")},
        .constants = {probe->address(probe, "gHotSpotVMIntConstants"),
                      probe->address(probe, "gHotSpotVMIntConstantEntryArrayStride"),
                      probe->address(probe, "gHotSpotVMIntConstantEntryNameOffset"),
                      .value = probe->address(probe, "gHotSpotVMIntConstantEntryValueOffset")},
    };

    for (size_t i = 0; i < HOTSPOT_VARIABLE_COUNT; i++)
        found.variables[i] = probe->address(probe, variable_symbols[i]);
    memcpy(facts, &found, sizeof(found));
}

static uint64_t member(struct cursor *entry, uint64_t offset, size_t size) {
    cursor_seek(entry, offset);
    return cursor_uint(entry, size);
}

static uint64_t variable(struct memory *memory, uint64_t bias, uint64_t address) {
    return address ? memory_word(memory, address + bias) : 0;
}

static void read_table(GHashTable *values, const struct hotspot_table_facts *at, uint64_t bias,
                       struct memory *memory) {
    const struct hotspot_table_facts table = {
        variable(memory, bias, at->address),     variable(memory, bias, at->stride),
        variable(memory, bias, at->type_name),   variable(memory, bias, at->field_name),
        variable(memory, bias, at->is_static),   variable(memory, bias, at->value),
        variable(memory, bias, at->static_value)};
    /* Entries, types' names and fields' names lie in three runs, so each gets a block. */
    struct memory entries = *memory, types = *memory;
    uint8_t bytes[STRIDE_MAX];

    for (size_t i = 0; i < ENTRIES_MAX && table.stride <= sizeof(bytes); i++) {
        memory_read(&entries, table.address + i * table.stride, bytes, table.stride);

        struct cursor entry = cursor_over(bytes, table.stride);
        uint64_t type_name = member(&entry, table.type_name, sizeof(uint64_t));
        if (!type_name)
            break;

        char *name = hotspot_c_string(&types, type_name);
        uint64_t value = member(&entry, table.value, sizeof(uint32_t));
        if (table.field_name) {
            g_autofree char *type = name;
            g_autofree char *field =
                hotspot_c_string(memory, member(&entry, table.field_name, sizeof(uint64_t)));

            name = g_strconcat(type, "::", field, NULL);
            if (member(&entry, table.is_static, sizeof(uint32_t)))
                value = member(&entry, table.static_value, sizeof(uint64_t));
        }
        g_hash_table_insert(values, name, GSIZE_TO_POINTER(value));
    }
    memory->failed |= entries.failed || types.failed;
}

struct hotspot_tables hotspot_tables_read(const struct hotspot_facts *facts, uint64_t bias,
                                          struct memory *memory) {
    struct hotspot_tables tables = {g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};

    read_table(tables.values, &facts->fields, bias, memory);
    read_table(tables.values, &facts->types, bias, memory);
    read_table(tables.values, &facts->constants, bias, memory);
    for (size_t i = 0; i < HOTSPOT_VARIABLE_COUNT; i++)
        tables.variables[i] = facts->variables[i] ? facts->variables[i] + bias : 0;
    return tables;
}

void hotspot_tables_clear(struct hotspot_tables *tables) {
    g_clear_pointer(&tables->values, g_hash_table_unref);
}

uint64_t hotspot_tables_address(struct hotspot_tables *tables, const char *name) {
    void *value = NULL;

    tables->lacking |= !g_hash_table_lookup_extended(tables->values, name, NULL, &value);
    return GPOINTER_TO_SIZE(value);
}

uint16_t hotspot_tables_far_offset(struct hotspot_tables *tables, const char *name) {
    uint64_t offset = hotspot_tables_address(tables, name);

    tables->lacking |= offset > UINT16_MAX;
    return (uint16_t)offset;
}

uint16_t hotspot_tables_offset(struct hotspot_tables *tables, const char *name) {
    uint64_t offset = hotspot_tables_address(tables, name);

    tables->lacking |= offset >= HOTSPOT_HEADER_MAX;
    return offset % HOTSPOT_HEADER_MAX;
}
