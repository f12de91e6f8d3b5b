/* Stubs. A blob has a name; for the blobs that hold many, the JVM keeps a list of what is where. */
#include "daemon/runtime/hotspot/names.h"
#include "daemon/runtime/hotspot/vm.h"
#include "lib/profile/vocabulary.h"

#define STUBS_MAX 2048

/* The start of a StubCodeDesc, which the JVM's tables leave out. */
struct listed {
    uint64_t next, group, name, start, end;
};

/* New stubs go to the front, and none is ever removed. */
static void update_list(struct hotspot_vm *vm, struct memory *memory) {
    uint64_t newest = vm->stub_list ? memory_word(memory, vm->stub_list) : 0;
    struct listed stub = {newest};

    if (newest == vm->newest_stub)
        return;
    vm->newest_stub = newest;
    vm->stubs = vm->stubs ?: g_array_new(FALSE, FALSE, sizeof(stub));
    g_array_set_size(vm->stubs, 0);
    while (stub.next && vm->stubs->len < STUBS_MAX &&
           memory_read(memory, stub.next, &stub, sizeof(stub)))
        g_array_append_val(vm->stubs, stub);
}

/* The address of the name of the stub at `pc`, or 0. */
static uint64_t find_listed(const struct hotspot_vm *vm, uint64_t blob, uint64_t pc) {
    for (guint i = 0; vm->stubs && i < vm->stubs->len; i++) {
        const struct listed *stub = &g_array_index(vm->stubs, struct listed, i);

        if (blob < stub->start && stub->start <= pc && pc < stub->end)
            return stub->name;
    }
    return 0;
}

struct code *hotspot_read_stub(struct hotspot_vm *vm, struct memory *memory,
                               const struct runtime_note *note) {
    struct hotspot_header header;

    update_list(vm, memory);

    g_autofree char *name =
        hotspot_c_string(memory, find_listed(vm, note->pointer, note->key[0]) ?: note->key[1]);
    if (!*name || !hotspot_read_blob(vm, memory, note->pointer, &header) ||
        (uint64_t)hotspot_get(&header, vm->layout.name) != note->key[1])
        return NULL;

    struct code *code = code_new();
    code->owner.name = hotspot_intern(name);
    code->tier = PROFILE_TIER_STUB;
    code->variant = hotspot_intern("Stub");
    return code;
}
