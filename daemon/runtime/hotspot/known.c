#include "daemon/runtime/hotspot/known.h"

#define KNOWN_BYTES (2U << 20)
#define OVERHEAD 256

struct known {
    struct hotspot_witness witness;
    struct hotspot_described *method;
};

struct hotspot_witness hotspot_witness_of(const struct hotspot_vm *vm, uint64_t blob,
                                          const struct hotspot_header *header) {
    return (struct hotspot_witness){blob, hotspot_get(header, vm->method),
                                    (uint32_t)hotspot_get(header, vm->layout.compile_id)};
}

static bool is_same(struct hotspot_witness a, struct hotspot_witness b) {
    return a.blob == b.blob && a.method == b.method && a.compile_id == b.compile_id;
}

/* Whether that nmethod is still there. Not finding it is no failure of the memory. */
static bool still_lives(const struct hotspot_vm *vm, struct memory *memory,
                        struct hotspot_witness witness) {
    struct hotspot_header header;

    if (memory->failed)
        return false;
    memory_forget(memory);

    bool lives = hotspot_read_blob(vm, memory, witness.blob, &header) &&
                 hotspot_get(&header, vm->layout.header_size) == vm->layout.nmethod_size &&
                 is_same(hotspot_witness_of(vm, witness.blob, &header), witness);
    memory->failed = memory->allowance < 0;
    return lives;
}

static void free_known(void *data) {
    struct known *known = data;

    hotspot_described_unref(known->method);
    g_free(known);
}

size_t hotspot_known_shrink(void *own, size_t limit) {
    struct hotspot_vm *vm = own;

    if (vm->known_bytes >= limit) {
        g_clear_pointer(&vm->known, g_hash_table_unref);
        vm->known_bytes = 0;
    }
    return vm->known_bytes;
}

struct hotspot_referred hotspot_referred_by(struct hotspot_vm *vm, struct memory *memory,
                                            struct hotspot_witness referrer) {
    hotspot_known_shrink(vm, KNOWN_BYTES);
    vm->known = vm->known ?: g_hash_table_new_full(NULL, NULL, NULL, free_known);
    return (struct hotspot_referred){
        vm, memory, referrer, referrer,
        g_hash_table_new_full(NULL, NULL, NULL, hotspot_described_unref)};
}

static struct hotspot_described *recall(struct hotspot_referred *referred, void *key) {
    const struct known *known = g_hash_table_lookup(referred->vm->known, key);

    if (!known || !(is_same(known->witness, referred->confirmed) ||
                    still_lives(referred->vm, referred->memory, known->witness)))
        return NULL;
    referred->confirmed = known->witness;
    return g_rc_box_acquire(known->method);
}

const struct hotspot_described *hotspot_referred_find(struct hotspot_referred *referred,
                                                      uint64_t address) {
    void *key = GSIZE_TO_POINTER(address);
    struct hotspot_described *method = g_hash_table_lookup(referred->methods, key);

    if (method)
        return method;
    method =
        recall(referred, key) ?: hotspot_describe(referred->vm, referred->memory, address, NULL);
    if (method)
        g_hash_table_insert(referred->methods, key, method);
    return method;
}

static size_t cost_of(const struct hotspot_described *method) {
    return OVERHEAD + strlen(method->owner.name) + strlen(method->owner.script ?: "") +
           method->lines->len * sizeof(struct code_line);
}

/* The newest witness is the likeliest to last. */
static void keep(void *key, void *method, void *data) {
    const struct hotspot_referred *referred = data;
    const struct known *before = g_hash_table_lookup(referred->vm->known, key);
    struct known known = {referred->referrer, g_rc_box_acquire(method)};

    referred->vm->known_bytes += cost_of(method) - (before ? cost_of(before->method) : 0);
    g_hash_table_insert(referred->vm->known, key, g_memdup2(&known, sizeof(known)));
}

bool hotspot_referred_end(struct hotspot_referred *referred) {
    bool lives = still_lives(referred->vm, referred->memory, referred->referrer);

    if (lives)
        g_hash_table_foreach(referred->methods, keep, referred);
    g_hash_table_unref(referred->methods);
    return lives;
}
