#include "daemon/runtime/dart/stubs.h"

#include <errno.h>

#include "daemon/runtime/dart/dart.h"

#define KNOWN_VERSION "3.12."
#define FIRST_STUB "JumpToFrame"
#define LAST_STUB "UnknownDartCode"
#define STUBS_MAX 512
#define STUBS_SIZE_MAX (1 << 20)
#define VARIABLES_SIZE_MAX (4 << 20)

/* How the VM's C++ holds an object. */
struct handle {
    uint64_t vtable;
    uint64_t object;
};

void dart_survey(const struct runtime_probe *probe, struct runtime_facts *facts) {
    struct dart_facts found = {.stub_names = probe->pointer_to(probe, FIRST_STUB)};
    char version[sizeof(KNOWN_VERSION)] = "";

    dart_read_version(probe, version, sizeof(version));
    found.is_known_version = strcmp(version, KNOWN_VERSION) == 0;
    found.variables_size = probe->section(probe, ".data", &found.variables).size;
    memcpy(facts, &found, sizeof(found));
}

static GArray *read_names(struct memory *memory, uint64_t table) {
    GArray *stubs = g_array_new(FALSE, FALSE, sizeof(struct dart_stub));

    for (struct dart_stub stub = {0}; strcmp(stub.name, LAST_STUB) != 0;) {
        memory_read(memory, memory_word(memory, table + stubs->len * sizeof(uint64_t)), stub.name,
                    sizeof(stub.name) - 1);
        if (memory->failed || stubs->len == STUBS_MAX)
            return g_array_set_size(stubs, 0);
        g_array_append_val(stubs, stub);
    }
    return stubs;
}

/* They are made in the order of their names, one after the other, and have no owner. */
static bool place(GArray *stubs, struct memory *memory, const struct handle *handles) {
    uint64_t null = dart_word(memory, handles[0].object, DART_CODE_OWNER), end = 0;

    for (size_t i = 0; i < stubs->len; i++) {
        struct dart_stub *stub = &g_array_index(stubs, struct dart_stub, i);
        uint64_t code = handles[i].object;

        stub->start = dart_code_start(memory, code, &stub->size);
        if (stub->start < end || dart_word(memory, code, DART_CODE_OWNER) != null ||
            dart_word(memory, code, DART_CODE_ENTRY) - stub->start > stub->size || memory->failed)
            return false;
        end = stub->start + stub->size;
    }
    return end - g_array_index(stubs, struct dart_stub, 0).start <= STUBS_SIZE_MAX;
}

/* Their handles are a run of just as many, of one type, among the VM's variables. */
static bool search(GArray *stubs, struct memory *memory, const uint64_t *words, size_t count) {
    const size_t stride = sizeof(struct handle) / sizeof(*words);

    for (size_t first = 0; first + stubs->len * stride <= count; first++) {
        const struct handle *handles = (const void *)(words + first);
        size_t run = 0;

        while (run < stubs->len && handles[run].vtable == handles->vtable &&
               handles[run].object % sizeof(*words) == DART_TAG)
            run++;
        memory_spend(memory, run);
        if (run == stubs->len && place(stubs, memory, handles))
            return true;
        memory->failed = memory->allowance < 0;
    }
    return false;
}

int dart_find_stubs(const struct dart_facts *facts, uint64_t bias, struct memory *memory,
                    GArray **found, const char **problem) {
    if (!facts->is_known_version || !facts->stub_names ||
        facts->variables_size > VARIABLES_SIZE_MAX) {
        *problem = "only the layout of Dart 3.12 is known";
        return -ENOTSUP;
    }

    g_autoptr(GArray) stubs = read_names(memory, bias + facts->stub_names);
    g_autofree uint64_t *words =
        memory_copy(memory, bias + facts->variables, facts->variables_size);
    if (!stubs->len || !words ||
        !search(stubs, memory, words, facts->variables_size / sizeof(*words)))
        return -EAGAIN;
    *found = g_steal_pointer(&stubs);
    return 0;
}
