#include "daemon/runtime/hotspot/vm.h"

#include <errno.h>

#include "daemon/runtime/hotspot/names.h"
#include "daemon/runtime/hotspot/threads.h"

#define CODELETS_MAX 1024
#define SEGMENT_BITS_MAX 16
#define METHOD_ENTRY "method entry point"

static void describe_methods(struct hotspot_vm *vm, struct hotspot_tables *tables) {
    struct hotspot_layout *layout = &vm->layout;

    layout->method_const = OFFSET("Method::_constMethod");
    layout->const_method_size = OFFSET("ConstMethod");
    layout->pool = FIELD("ConstMethod::_constants", uint64_t);
    layout->const_size = FIELD("ConstMethod::_constMethod_size", int32_t);
    layout->code_size = FIELD("ConstMethod::_code_size", uint16_t);
    layout->name_index = FIELD("ConstMethod::_name_index", uint16_t);
    layout->signature_index = FIELD("ConstMethod::_signature_index", uint16_t);
    layout->pool_size = OFFSET("ConstantPool");
    layout->pool_holder = OFFSET("ConstantPool::_pool_holder");
    layout->class_name = OFFSET("Klass::_name");
    vm->const_flags =
        OFFSET(vm->version == 17 ? "ConstMethod::_flags" : "ConstMethod::_flags._flags");
    vm->pool_source_file = OFFSET("ConstantPool::_source_file_name_index");
    vm->symbol_length = OFFSET("Symbol::_length");
    vm->symbol_body = OFFSET("Symbol::_body");
    tables->lacking |= layout->const_method_size >= HOTSPOT_CONST_METHOD_MAX;
}

static void describe_blobs_before_25(struct hotspot_vm *vm, struct hotspot_tables *tables) {
    struct hotspot_layout *layout = &vm->layout;

    layout->header_size = FIELD("CodeBlob::_header_size", int32_t);
    layout->code = FIELD("CodeBlob::_code_begin", uint64_t);
    layout->frame_complete = FIELD("CodeBlob::_frame_complete_offset", int32_t);
    layout->verified_entry = FIELD("nmethod::_verified_entry_point", uint64_t);
    layout->deopt_handler = FIELD("CompiledMethod::_deopt_handler_begin", uint64_t);
    layout->deopt_mh_handler = FIELD("CompiledMethod::_deopt_mh_handler_begin", uint64_t);
    vm->method = FIELD("CompiledMethod::_method", uint64_t);
    vm->metadata = FIELD("nmethod::_metadata_offset", int32_t);
    vm->metadata_end = vm->scopes = FIELD("CompiledMethod::_scopes_data_begin", uint64_t);
    vm->scopes_end = vm->pcs;
    vm->pcs_end = FIELD("nmethod::_dependencies_offset", int32_t);
}

static void describe_blobs_of_25(struct hotspot_vm *vm, struct hotspot_tables *tables) {
    struct hotspot_layout *layout = &vm->layout;

    layout->header_size = FIELD("CodeBlob::_header_size", uint16_t);
    layout->code = FIELD("CodeBlob::_code_offset", int32_t);
    layout->frame_complete = FIELD("CodeBlob::_frame_complete_offset", int16_t);
    layout->verified_entry = FIELD("nmethod::_verified_entry_offset", uint16_t);
    layout->deopt_handler = FIELD("nmethod::_deopt_handler_offset", int32_t);
    layout->deopt_mh_handler = FIELD("nmethod::_deopt_mh_handler_offset", int32_t);
    vm->method = FIELD("nmethod::_method", uint64_t);
    vm->mutable = FIELD("CodeBlob::_mutable_data", uint64_t);
    vm->metadata = FIELD("CodeBlob::_relocation_size", int32_t);
    vm->metadata_end = FIELD("CodeBlob::_mutable_data_size", int32_t);
    vm->immutable = FIELD("nmethod::_immutable_data", uint64_t);
    vm->pcs_end = vm->scopes = FIELD("nmethod::_scopes_data_offset", int32_t);
    vm->scopes_end = FIELD("nmethod::_immutable_data_size", int32_t);
}

static void describe_blobs(struct hotspot_vm *vm, struct hotspot_tables *tables) {
    struct hotspot_layout *layout = &vm->layout;

    layout->block_size = OFFSET("HeapBlock");
    layout->nmethod_size = OFFSET("nmethod");
    layout->name = FIELD("CodeBlob::_name", uint64_t);
    layout->frame_size = FIELD("CodeBlob::_frame_size", int32_t);
    layout->compile_id = FIELD("nmethod::_compile_id", int32_t);
    layout->original_pc = FIELD("nmethod::_orig_pc_offset", int32_t);
    vm->block_used = OFFSET("HeapBlock::Header::_used");
    vm->code_end = FIELD("CodeBlob::_data_offset", int32_t);
    vm->oop_maps = FIELD("CodeBlob::_oop_maps", uint64_t);
    vm->oop_map_count = OFFSET("ImmutableOopMapSet::_count");
    vm->level = FIELD("nmethod::_comp_level", int8_t);
    vm->entry_bci = FIELD("nmethod::_entry_bci", int32_t);
    vm->pcs = FIELD("nmethod::_scopes_pcs_offset", int32_t);
    vm->pc_size = OFFSET("PcDesc");
    vm->pc_offset = OFFSET("PcDesc::_pc_offset");
    vm->pc_scope = OFFSET("PcDesc::_scope_decode_offset");
    tables->lacking |= !vm->pc_size;
    if (vm->version < 25)
        describe_blobs_before_25(vm, tables);
    else
        describe_blobs_of_25(vm, tables);
}

static uint32_t read_int(struct memory *memory, uint64_t address) {
    return (uint32_t)memory_uint(memory, address, sizeof(uint32_t));
}

static void find_heaps(struct hotspot_layout *layout, struct hotspot_tables *tables,
                       struct memory *memory) {
    uint64_t list = memory_word(memory, STATIC("CodeCache::_heaps"));
    uint32_t count = read_int(memory, list + OFFSET("GrowableArrayBase::_len"));
    uint64_t heaps = memory_word(memory, list + OFFSET("GrowableArray<int>::_data"));
    uint16_t low = OFFSET("VirtualSpace::_low_boundary");
    uint16_t high = OFFSET("VirtualSpace::_high_boundary");

    tables->lacking |= count > HOTSPOT_HEAPS_MAX;
    for (size_t i = 0; i < MIN(count, HOTSPOT_HEAPS_MAX); i++) {
        uint64_t heap = memory_word(memory, heaps + i * sizeof(uint64_t));
        uint64_t space = heap + OFFSET("CodeHeap::_memory");
        uint64_t start = memory_word(memory, space + low);
        uint32_t bits = read_int(memory, heap + OFFSET("CodeHeap::_log2_segment_size"));

        layout->heaps[i] =
            (struct hotspot_heap){start, memory_word(memory, space + high) - start,
                                  memory_word(memory, heap + OFFSET("CodeHeap::_segmap") + low)};
        layout->segment_bits = bits % SEGMENT_BITS_MAX;
    }
}

/* False while the interpreter is being generated: its buffer is cut to size afterwards. */
static bool find_interpreter(struct hotspot_layout *layout, struct hotspot_tables *tables,
                             struct memory *memory) {
    uint64_t queue = memory_word(memory, STATIC("AbstractInterpreter::_code"));
    uint64_t start = memory_word(memory, queue + OFFSET("StubQueue::_stub_buffer"));
    uint32_t size = read_int(memory, queue + OFFSET("StubQueue::_queue_end"));
    struct hotspot_span *entries = &layout->method_entries;

    if (size != read_int(memory, queue + OFFSET("StubQueue::_buffer_limit")))
        return false;
    layout->interpreter = (struct hotspot_span){start, size};
    for (uint64_t i = 0, at = start; i < CODELETS_MAX && at - start < size; i++) {
        uint64_t text = memory_word(memory, at + OFFSET("InterpreterCodelet::_description"));
        uint64_t next = at + read_int(memory, at + OFFSET("InterpreterCodelet::_size"));
        g_autofree char *description = text ? hotspot_c_string(memory, text) : NULL;

        if (description && g_str_has_prefix(description, METHOD_ENTRY)) {
            entries->start = entries->start ?: at;
            entries->size = next - entries->start;
        }
        at = next;
    }
    return true;
}

bool hotspot_read_blob(const struct hotspot_vm *vm, struct memory *memory, uint64_t address,
                       struct hotspot_header *header) {
    *header = (struct hotspot_header){0};
    return memory_read(memory, address, header, vm->layout.nmethod_size) &&
           memory_uint(memory, address - vm->layout.block_size + vm->block_used, 1) == 1;
}

/* Does what the collector is going to do, for an address whose answer is known. */
static bool finds_the_interpreter(const struct hotspot_vm *vm, struct memory *memory) {
    const struct hotspot_layout *layout = &vm->layout;
    uint64_t last = layout->interpreter.start + layout->interpreter.size - 1;
    const struct hotspot_heap *heap = hotspot_heap_of(layout, last);
    uint64_t blob = heap ? hotspot_blob_in(memory, layout, heap, last) : 0;
    struct hotspot_header header;

    if (!blob || !hotspot_read_blob(vm, memory, blob, &header))
        return false;

    g_autofree char *name = hotspot_c_string(memory, hotspot_get(&header, layout->name));
    uint64_t code = hotspot_get_address(&header, layout->code, blob);
    return g_str_equal(name, "Interpreter") && code > blob && code <= layout->interpreter.start &&
           layout->method_entries.size && hotspot_heap_of(layout, layout->call_stub_return);
}

/* The address that the call stub returns to, or 0 if the JVM has not come so far. */
static uint64_t find_call_stub(const struct hotspot_facts *facts, uint64_t bias,
                               struct memory *memory) {
    HOTSPOT_TABLES early = hotspot_tables_read(facts, bias, memory);

    return memory_word(memory,
                       hotspot_tables_address(&early, "StubRoutines::_call_stub_return_address"));
}

static int refuse(const char **problem, const char *why) {
    *problem = why;
    return -ENOTSUP;
}

int hotspot_vm_open(const struct hotspot_facts *facts, uint64_t bias, struct memory *memory,
                    struct hotspot_vm *vm, const char **problem) {
    if (!facts->fields.stride || !facts->types.stride)
        return refuse(problem, "it does not describe its structures");
    /* The tables are filled in as the library starts, so only a later look is sure to be whole. */
    vm->layout.call_stub_return = find_call_stub(facts, bias, memory);
    if (!vm->layout.call_stub_return)
        return -EAGAIN;

    HOTSPOT_TABLES whole = hotspot_tables_read(facts, bias, memory);
    struct hotspot_tables *tables = &whole;
    vm->version = read_int(memory, STATIC("Abstract_VM_Version::_vm_major_version"));
    if (memory->failed)
        return -EAGAIN;
    if (vm->version != 17 && vm->version != 21 && vm->version != 25)
        return refuse(problem, "it is not JDK 17, 21 or 25");

    describe_methods(vm, tables);
    describe_blobs(vm, tables);
    find_heaps(&vm->layout, tables, memory);
    hotspot_describe_history(vm, tables, memory);
    bool started = find_interpreter(&vm->layout, tables, memory);
    started &= hotspot_describe_threads(&vm->layout, tables, memory);
    started &= hotspot_describe_chunks(vm, tables, memory);
    if (tables->lacking)
        return refuse(problem, "its structures are not those of its version");
    if (!started || memory->failed)
        return -EAGAIN;
    if (!finds_the_interpreter(vm, memory))
        return memory->failed ? -EAGAIN : refuse(problem, "its code cache is not as it describes");
    vm->stub_list = tables->variables[HOTSPOT_STUB_LIST];
    return 0;
}
