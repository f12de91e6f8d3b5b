#include "daemon/runtime/v8/isolate.h"

/* Which root it is depends on the options that V8 was built with. */
#define ROOTS_FROM 4096
#define ROOTS_WORDS 1024

#define LIST_LENGTH 16
#define LIST_DATA 24
#define BLOCK_WORDS 1024U

static uint64_t heap_of(const struct v8_heap *heap, uint64_t object) {
    const struct v8_layout *layout = &heap->build->layout;
    uint64_t page = object & -(uint64_t)V8_PAGE_SIZE;

    if (layout->has_page_metadata)
        page = memory_word(heap->memory, page + V8_PAGE_METADATA);
    return memory_word(heap->memory, page + layout->page_heap);
}

uint32_t v8_epoch(const struct v8_heap *heap, uint64_t object) {
    const struct v8_layout *layout = &heap->build->layout;
    uint64_t state = heap_of(heap, object) + layout->heap_state;

    v8_require(heap, memory_uint(heap->memory, state, sizeof(uint32_t)) < V8_STATE_TEAR_DOWN);
    return (uint32_t)memory_uint(heap->memory, state + layout->heap_count, sizeof(uint32_t))
           << V8_EPOCH_SHIFT;
}

bool v8_is_since(uint32_t detail, uint32_t epoch) {
    return !(detail & V8_MARK_NO_EPOCH) && (int32_t)(detail - epoch) >= 0;
}

bool v8_has_stayed(const struct v8_heap *heap, uint32_t detail, uint64_t start) {
    return !(detail & V8_MARK_COLLECTING) &&
           v8_require(heap, v8_is_since(detail, v8_epoch(heap, start)));
}

static bool is_script_list(const struct v8_build *build, struct memory memory, uint64_t word) {
    struct v8_heap trial = {build, &memory};

    return v8_is(&trial, word, V8_WEAK_LIST) &&
           v8_is(&trial, v8_field(&trial, word, LIST_DATA) ^ V8_WEAK_TAG, V8_SCRIPT);
}

static uint32_t find_root(const struct v8_heap *heap, uint64_t isolate) {
    uint64_t roots[ROOTS_WORDS];

    memory_read(heap->memory, isolate + ROOTS_FROM, roots, sizeof(roots));
    for (uint32_t i = ROOTS_WORDS; i-- > 0;)
        if (is_script_list(heap->build, *heap->memory, roots[i]))
            return ROOTS_FROM + i * V8_WORD;
    return 0;
}

/* From the end, where new scripts are. */
static bool find_slot(const struct v8_heap *heap, uint64_t list, uint32_t length, uint64_t entry,
                      uint32_t *slot) {
    uint64_t block[BLOCK_WORDS];

    while (length) {
        uint32_t count = MIN(length, BLOCK_WORDS);

        length -= count;
        if (!memory_read(heap->memory, list - V8_TAG + LIST_DATA + (uint64_t)length * V8_WORD,
                         block, (size_t)count * V8_WORD))
            return false;
        for (uint32_t i = 0; i < count; i++)
            if (block[i] == entry) {
                *slot = length + i;
                return true;
            }
    }
    return false;
}

void v8_require_live(const struct v8_heap *heap, uint64_t script, uint32_t *root, uint32_t *slot) {
    uint64_t isolate = memory_word(heap->memory, heap_of(heap, script) + heap->build->heap_isolate);
    uint64_t entry = script | V8_WEAK_TAG;

    if (!*root)
        *root = find_root(heap, isolate);

    uint64_t list = v8_as(heap, memory_word(heap->memory, isolate + *root), V8_WEAK_LIST);
    uint32_t length = (uint32_t)v8_field_smi(heap, list, LIST_LENGTH);
    if (*slot >= length || v8_field(heap, list, LIST_DATA + (uint64_t)*slot * V8_WORD) != entry)
        v8_require(heap, find_slot(heap, list, length, entry, slot));
}
