/* One JVM, as its reader knows it. Its memory is not trusted. */
#pragma once

#include "daemon/codemap/event.h"
#include "daemon/runtime/hotspot/tables.h"

typedef struct memory *hotspot_source;
#define hotspot_read memory_read

#include "bpf/runtime/hotspot_objects.h"

#define HOTSPOT_REASONS_MAX 48
#define HOTSPOT_REASON_SIZE 40

/* Where a method's MethodData counts its deoptimisations. */
struct hotspot_history {
    uint16_t method_data; /* in the Method */
    uint16_t method, discarded, overflow, traps;
    bool huge_excluded;
    char reasons[HOTSPOT_REASONS_MAX][HOTSPOT_REASON_SIZE]; /* empty if there is no such trap */
};

struct hotspot_vm {
    struct hotspot_layout layout;
    uint32_t version;

    struct hotspot_history history;

    uint16_t block_used;
    uint16_t oop_map_count;
    uint16_t const_flags;
    uint16_t pool_source_file;
    uint16_t symbol_length, symbol_body;
    uint16_t pc_size, pc_offset, pc_scope; /* of a PcDesc */
    /* In an nmethod. The tables are in it, unless the version has `immutable` and `mutable`. */
    struct hotspot_field method, level, entry_bci, code_end, oop_maps;
    struct hotspot_field immutable, mutable;
    struct hotspot_field pcs, pcs_end, scopes, scopes_end, metadata, metadata_end;

    uint64_t stub_list;   /* the address of its head, or 0 */
    uint64_t newest_stub; /* that `stubs` has */
    GArray *stubs;

    GHashTable *known; /* see known.h */
    size_t known_bytes;
};

/* As struct runtime_reader's `open`. */
int hotspot_vm_open(const struct hotspot_facts *facts, uint64_t bias, struct memory *memory,
                    struct hotspot_vm *vm, const char **problem);

/* Copies the start of the blob at `address`. False if the code heap has freed it. */
bool hotspot_read_blob(const struct hotspot_vm *vm, struct memory *memory, uint64_t address,
                       struct hotspot_header *header);

void hotspot_describe_history(struct hotspot_vm *vm, struct hotspot_tables *tables,
                              struct memory *memory);

/* Says why `method` is not faster. `state` has the enum hotspot_state that a sample saw, or 0. */
void hotspot_add_remarks(const struct hotspot_vm *vm, struct memory *memory, uint64_t method,
                         uint64_t state, struct code *code);

/* Each is as struct runtime_reader's `read`, for one kind of note. */
struct code *hotspot_read_interpreted(const struct hotspot_vm *vm, struct memory *memory,
                                      const struct runtime_note *note);
struct code *hotspot_read_compiled(struct hotspot_vm *vm, struct memory *memory,
                                   const struct runtime_note *note);
struct code *hotspot_read_stub(struct hotspot_vm *vm, struct memory *memory,
                               const struct runtime_note *note);

/* As struct runtime_reader's `still_has` and `name_at`. */
bool hotspot_still_has(void *own, struct memory *memory, const struct runtime_note *note,
                       uint64_t start);
char *hotspot_name_at(void *own, struct memory *memory, uint64_t address);

static inline char *hotspot_intern(const char *text) {
    return text ? code_string(text, strlen(text)) : NULL;
}
