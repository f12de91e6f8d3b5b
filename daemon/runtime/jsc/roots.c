/*
 * The settings say where the structures are. Their first block has the structure of structures,
 * which shows how a cell leads to the name of its class, and points to a VM, which lists its code.
 */
#include "daemon/runtime/jsc/roots.h"

#include <errno.h>

#define CONFIG_SECTION "__DATA,__wtf_config"
#define OPCODES_SECTION "__DATA,__jsc_opcodes"
#define CONFIG_WORDS 512

#define STRUCTURES_ALIGNMENT (UINT64_C(1) << 32)
#define BLOCK_SIZE 16384 /* of a MarkedBlock */
#define BLOCK_VM 8
#define CELL_ALIGNMENT 16
#define STRUCTURE_SIZE_MAX 128
#define VM_HEAP_REACH 8192

#define OPCODES_REACH (128U << 10)
#define HANDLERS_MIN 400 /* in a row */
#define INTERPRETER_SIZE_MAX (1U << 20)
#define POOL_SIZE_MIN (1U << 20)
#define POOL_SIZE_MAX (UINT64_C(1) << 32)
#define POOL_ALIGNMENT 4096

static uint64_t section(const struct runtime_probe *probe, const char *name) {
    uint64_t address;

    probe->section(probe, name, &address);
    return address;
}

void jsc_survey(const struct runtime_probe *probe, struct runtime_facts *facts) {
    struct jsc_facts found = {probe->address(probe, "g_config") ?: section(probe, CONFIG_SECTION),
                              section(probe, OPCODES_SECTION) ?: section(probe, ".bss")};

    found.is_bun = section(probe, OPCODES_SECTION) && !probe->address(probe, "g_config");
    found.text.size = probe->section(probe, ".text", &found.text.start).size;
    memcpy(facts, &found, sizeof(found));
}

/* The allocator starts at some power of two. Returns the first block, or 0. */
static uint64_t find_structures(struct jsc_heap *heap, const uint64_t *config) {
    for (size_t i = 0; i + 1 < CONFIG_WORDS; i++) {
        uint64_t size = config[i + 1];

        if (!jsc_is_pointer(config[i]) || config[i] % STRUCTURES_ALIGNMENT ||
            size > STRUCTURES_ALIGNMENT || (size & (size - 1)))
            continue;
        heap->structures = config[i];
        for (uint64_t offset = BLOCK_SIZE; offset < size; offset *= 2)
            if (jsc_is_pointer(jsc_field(heap->memory, config[i] + offset, BLOCK_VM)))
                return config[i] + offset;
    }
    return 0;
}

/* By the one cell that is its own structure. */
static int find_class_info(struct jsc_heap *heap, uint64_t block) {
    struct memory *memory = heap->memory;

    for (uint64_t cell = block; cell < block + BLOCK_SIZE; cell += CELL_ALIGNMENT) {
        if (jsc_field32(memory, cell, 0) != cell - heap->structures)
            continue;
        for (heap->class_info = 0; heap->class_info < STRUCTURE_SIZE_MAX;
             heap->class_info += JSC_WORD)
            if (jsc_class_matches(memory, jsc_field(memory, cell, heap->class_info), "Structure"))
                return 0;
        break;
    }
    /* A VM makes its structures before anything else, and they fill more than half a block. */
    return jsc_field(memory, block, BLOCK_SIZE / 2) | jsc_field(memory, block, BLOCK_SIZE / 2 + 16)
               ? -ENOTSUP
               : -EAGAIN;
}

static uint64_t find_blocks(const struct jsc_heap *heap, uint64_t vm) {
    for (uint64_t offset = 0; offset < VM_HEAP_REACH; offset += JSC_WORD) {
        uint64_t set = jsc_field(heap->memory, vm, offset);
        g_autoptr(GArray) first = jsc_set_members(heap->memory, jsc_field(heap->memory, set, 0), 1);
        uint64_t cell = first->len ? g_array_index(first, uint64_t, 0) : 0;

        if (jsc_is_a(heap, cell, "*CodeBlock") && !jsc_is_a(heap, cell, "Unlinked*"))
            return set;
    }
    return 0;
}

/* Its tables are the only long rows of addresses that all lie close together in the code. */
static struct jsc_range find_interpreter(const struct jsc_facts *facts, uint64_t bias,
                                         struct memory *memory) {
    for (uint64_t at = 0; at < OPCODES_REACH; at += JSC_WORD) {
        uint64_t low = UINT64_MAX, high = 0, count = 0;

        for (; at < OPCODES_REACH; at += JSC_WORD, count++) {
            uint64_t word = jsc_field(memory, bias + facts->opcodes, at);

            if (!jsc_in(facts->text, word - bias))
                break;
            low = MIN(low, word);
            high = MAX(high, word);
        }
        if (count >= HANDLERS_MIN && high - low < INTERPRETER_SIZE_MAX)
            return (struct jsc_range){low, high - low};
    }
    return (struct jsc_range){0};
}

/* The interpreter reads its bounds from the first two words. Code is checked against them later. */
static struct jsc_range find_pool(const uint64_t *config) {
    uint64_t size = config[1] - config[0];

    if (config[0] % POOL_ALIGNMENT || size < POOL_SIZE_MIN || size > POOL_SIZE_MAX)
        return (struct jsc_range){0};
    return (struct jsc_range){config[0], size};
}

int jsc_find_roots(const struct jsc_facts *facts, uint64_t bias, struct jsc_heap *heap,
                   struct jsc_layout *layout, uint64_t *blocks, const char **problem) {
    uint64_t config[CONFIG_WORDS];

    *problem = "its settings cannot be found";
    if (!facts->config)
        return -ENOTSUP;
    memory_read(heap->memory, bias + facts->config, config, sizeof(config));

    uint64_t block = find_structures(heap, config);
    int result = block ? find_class_info(heap, block) : -EAGAIN;
    *problem = "its objects do not lead to their classes";
    if (result < 0)
        return result;

    *blocks = find_blocks(heap, jsc_field(heap->memory, block, BLOCK_VM));
    if (!*blocks)
        return -EAGAIN;
    layout->pool = find_pool(config);
    layout->interpreter = find_interpreter(facts, bias, heap->memory);
    *problem = "its interpreter cannot be found";
    return heap->memory->failed ? -EAGAIN : layout->interpreter.size ? 0 : -ENOTSUP;
}
