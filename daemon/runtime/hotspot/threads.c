#include "daemon/runtime/hotspot/threads.h"

/* How far from the thread pointer the C library may keep the values of the first pthread keys. */
#define THREAD_SLOT_MAX 2048

/* The JVM keeps each thread's record under a pthread key. One thread shows where that is. */
static uint16_t find_thread_slot(struct memory memory, uint64_t pthread, uint64_t thread) {
    for (uint16_t at = sizeof(uint64_t); at < THREAD_SLOT_MAX; at += sizeof(uint64_t))
        if (memory_word(&memory, pthread + at) == thread)
            return at;
    return 0;
}

bool hotspot_describe_threads(struct hotspot_layout *layout, struct hotspot_tables *tables,
                              struct memory *memory) {
    bool moved = g_hash_table_contains(tables->values, "Thread::_osthread");
    uint16_t os_thread = FAR_OFFSET(moved ? "Thread::_osthread" : "JavaThread::_osthread");

    layout->stack_base = FAR_OFFSET("JavaThread::_stack_base");
    layout->stack_size = FAR_OFFSET("JavaThread::_stack_size");
    layout->anchor = FAR_OFFSET("JavaThread::_anchor");
    layout->unpacking = FAR_OFFSET("JavaThread::_vframe_array_head");
    layout->wrapper_anchor = OFFSET("JavaCallWrapper::_anchor");

    uint64_t list = memory_word(memory, STATIC("ThreadsSMRSupport::_java_thread_list"));
    if (!memory_uint(memory, list + OFFSET("ThreadsList::_length"), sizeof(uint32_t)))
        return false;

    uint64_t first =
        memory_word(memory, memory_word(memory, list + OFFSET("ThreadsList::_threads")));
    uint64_t pthread = memory_word(memory, memory_word(memory, first + os_thread) +
                                               OFFSET("OSThread::_pthread_id"));
    layout->thread_slot = find_thread_slot(*memory, pthread, first);
    /* A list that has been replaced is freed, and the thread may have gone with it. */
    return list == memory_word(memory, STATIC("ThreadsSMRSupport::_java_thread_list"));
}

static uint64_t read_variable(const struct hotspot_tables *tables, struct memory *memory,
                              enum hotspot_variable variable, size_t size) {
    return tables->variables[variable] ? memory_uint(memory, tables->variables[variable], size) : 0;
}

#define VARIABLE(name, type) ((type)read_variable(tables, memory, HOTSPOT_##name, sizeof(type)))

static void describe_pointers(struct hotspot_vm *vm, struct hotspot_tables *tables,
                              struct memory *memory) {
    struct hotspot_chunks *chunks = &vm->layout.chunks;
    bool old = vm->version < 25;

    if (VARIABLE(USE_COMPRESSED, uint8_t)) {
        chunks->pointers = HOTSPOT_COMPRESSED;
        chunks->base = memory_word(
            memory, STATIC(old ? "CompressedOops::_narrow_oop._base" : "CompressedOops::_base"));
        chunks->shift = memory_uint(
            memory, STATIC(old ? "CompressedOops::_narrow_oop._shift" : "CompressedOops::_shift"),
            1);
    } else if (VARIABLE(USE_Z, uint8_t)) {
        bool generational = !old || VARIABLE(Z_GENERATIONAL, uint8_t);

        chunks->pointers = generational ? HOTSPOT_COLOURED : HOTSPOT_PLAIN;
        chunks->stale_mask =
            tables->variables[generational ? HOTSPOT_Z_STALE_MASK : HOTSPOT_X_STALE_MASK];
    }
}

bool hotspot_describe_chunks(struct hotspot_vm *vm, struct hotspot_tables *tables,
                             struct memory *memory) {
    struct hotspot_layout *layout = &vm->layout;
    struct hotspot_chunks *chunks = &layout->chunks;

    for (size_t i = HOTSPOT_THAW_STUB; i < HOTSPOT_VARIABLE_COUNT; i++)
        if (!tables->variables[i])
            return true;
    *chunks = (struct hotspot_chunks){.stubs.start = VARIABLE(THAW_STUB, uint64_t),
                                      .barrier = VARIABLE(BARRIER_STUB, uint64_t),
                                      .entry_return = tables->variables[HOTSPOT_ENTRY_RETURN],
                                      .tail = VARIABLE(CONTINUATION_TAIL, uint16_t),
                                      .parent = VARIABLE(CHUNK_PARENT, uint16_t),
                                      .owner = VARIABLE(CHUNK_OWNER, uint16_t),
                                      .sp = VARIABLE(CHUNK_SP, uint16_t),
                                      .bottom = VARIABLE(CHUNK_BOTTOM, uint16_t),
                                      .stack = VARIABLE(CHUNK_STACK, uint16_t)};
    describe_pointers(vm, tables, memory);

    /* The stubs have a blob to themselves. There is none if continuations are switched off. */
    const struct hotspot_heap *heap = hotspot_heap_of(layout, chunks->stubs.start);
    uint64_t blob = heap ? hotspot_blob_in(memory, layout, heap, chunks->stubs.start) : 0;
    if (blob)
        chunks->stubs.size = blob +
                             memory_uint(memory, blob + vm->code_end.offset, sizeof(int32_t)) -
                             chunks->stubs.start;
    return chunks->tail && chunks->parent && chunks->owner && chunks->sp && chunks->bottom &&
           chunks->stack;
}
