/* Names what compiled code calls: another compiled method, or a stub. */
#include "daemon/runtime/hotspot/known.h"

static char *name_method(struct hotspot_vm *vm, struct memory *memory,
                         struct hotspot_witness nmethod) {
    struct hotspot_referred referred = hotspot_referred_by(vm, memory, nmethod);
    const struct hotspot_described *method = hotspot_referred_find(&referred, nmethod.method);
    g_autofree char *name = method ? g_strdup(method->owner.name) : NULL;

    return hotspot_referred_end(&referred) ? g_steal_pointer(&name) : NULL;
}

char *hotspot_name_at(void *own, struct memory *memory, uint64_t address) {
    struct hotspot_vm *vm = own;
    const struct hotspot_heap *heap = hotspot_heap_of(&vm->layout, address);
    uint64_t blob = heap ? hotspot_blob_in(memory, &vm->layout, heap, address) : 0;
    struct hotspot_header header;

    if (!blob || !hotspot_read_blob(vm, memory, blob, &header))
        return NULL;
    if (hotspot_get(&header, vm->layout.header_size) == vm->layout.nmethod_size)
        return name_method(vm, memory, hotspot_witness_of(vm, blob, &header));

    struct runtime_note note = {{address, hotspot_get(&header, vm->layout.name)}, blob};
    struct code *stub = hotspot_read_stub(vm, memory, &note);
    char *name = stub ? g_strdup(stub->owner.name) : NULL;
    code_unref(stub);
    return name;
}
