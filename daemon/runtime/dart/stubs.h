/*
 * The stubs that the VM makes as it starts. They have no owner, so their names come from a table in
 * the binary, and finding them is also the check that the VM's objects are laid out as we expect.
 */
#pragma once

#include "daemon/runtime/dart/heap.h"
#include "daemon/runtime/runtime.h"

/* ELF addresses. */
struct dart_facts {
    uint64_t is_known_version;
    uint64_t stub_names;
    uint64_t variables;
    uint64_t variables_size;
};

struct dart_stub {
    uint64_t start;
    uint32_t size;
    char name[64];
};

void dart_survey(const struct runtime_probe *probe, struct runtime_facts *facts);

/* Makes an array of struct dart_stub. Returns as a runtime_reader's open() does. */
int dart_find_stubs(const struct dart_facts *facts, uint64_t bias, struct memory *memory,
                    GArray **found, const char **problem);
