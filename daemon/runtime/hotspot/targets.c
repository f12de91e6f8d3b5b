/* Names what compiled code calls: another compiled method, or a stub. */
#include "daemon/runtime/hotspot/method.h"

static char *name_method(const struct hotspot_vm *vm, struct memory *memory, uint64_t blob,
                         const struct hotspot_header *header) {
    uint64_t address = hotspot_get(header, vm->method);
    struct hotspot_described *method = hotspot_describe(vm, memory, address, NULL);
    struct hotspot_header after;

    if (!method)
        return NULL;

    bool holds = hotspot_read_blob(vm, memory, blob, &after) &&
                 (uint64_t)hotspot_get(&after, vm->method) == address;
    char *name = holds ? g_strdup(method->name) : NULL;
    hotspot_described_free(method);
    return name;
}

char *hotspot_name_at(void *own, struct memory *memory, uint64_t address) {
    struct hotspot_vm *vm = own;
    const struct hotspot_heap *heap = hotspot_heap_of(&vm->layout, address);
    uint64_t blob = heap ? hotspot_blob_in(memory, &vm->layout, heap, address) : 0;
    struct hotspot_header header;

    if (!blob || !hotspot_read_blob(vm, memory, blob, &header))
        return NULL;
    if (hotspot_get(&header, vm->layout.header_size) == vm->layout.nmethod_size)
        return name_method(vm, memory, blob, &header);

    struct runtime_note note = {{address, hotspot_get(&header, vm->layout.name)}, blob};
    struct code *stub = hotspot_read_stub(vm, memory, &note);
    char *name = stub ? g_strdup(stub->owner.name) : NULL;
    code_unref(stub);
    return name;
}
