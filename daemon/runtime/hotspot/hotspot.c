#include "daemon/runtime/hotspot/hotspot.h"

#include <stdio.h>

#include "daemon/runtime/hotspot/known.h"

void hotspot_read_version(const struct runtime_probe *probe, char *version, size_t size) {
    uint32_t major;

    if (probe->read(probe, "_ZN19Abstract_VM_Version17_vm_major_versionE", &major, sizeof(major)) &&
        major)
        snprintf(version, size, "%u", major);
}

static int open_vm(const struct runtime_facts *facts, uint64_t bias, struct memory *memory,
                   struct runtime_layout *layout, void **own, const char **problem) {
    struct hotspot_facts surveyed;
    struct hotspot_vm vm = {0};

    memcpy(&surveyed, facts, sizeof(surveyed));

    int result = hotspot_vm_open(&surveyed, bias, memory, &vm, problem);
    if (result < 0)
        return result;
    memcpy(layout, &vm.layout, sizeof(vm.layout));
    *own = g_memdup2(&vm, sizeof(vm));
    return 0;
}

static struct code *read_note(void *own, struct memory *memory, const struct runtime_note *note) {
    switch (HOTSPOT_KIND(note->detail)) {
    case HOTSPOT_INTERPRETED:
        return hotspot_read_interpreted(own, memory, note);
    case HOTSPOT_COMPILED:
        return hotspot_read_compiled(own, memory, note);
    default:
        return hotspot_read_stub(own, memory, note);
    }
}

static void free_vm(void *own) {
    struct hotspot_vm *vm = own;

    hotspot_known_shrink(vm, 0);
    g_clear_pointer(&vm->stubs, g_array_unref);
    g_free(vm);
}

const struct runtime_reader hotspot_reader = {RUNTIME_HOTSPOT,
                                              hotspot_tables_survey,
                                              open_vm,
                                              read_note,
                                              free_vm,
                                              hotspot_known_shrink,
                                              hotspot_still_has,
                                              HOTSPOT_MARK_INNERMOST,
                                              .name_at = hotspot_name_at,
                                              .attach_obstacle = hotspot_attach_obstacle};
