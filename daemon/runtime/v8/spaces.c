#include "daemon/runtime/v8/spaces.h"

#define SPACE_HEAP 8
#define SPACE_COMMITTED 24
#define ISOLATE_TO_HEAP_MAX (128U << 10)
#define YOUNG_TO_OLD_TOP 24
#define AREA_MAX (UINT64_C(4) << 30)

struct v8_space_layout {
    uint8_t major;
    uint16_t spaces[V8_SPACES]; /* in the heap; 0 for one that the version lacks */
    uint16_t young_top;         /* in the isolate; the limit follows */
    uint16_t space_first;
    uint16_t young_first, young_current;
    uint16_t young_end; /* of what has been handed out, if the top can be 0 */
    uint16_t page_start, page_end, page_sweeping, page_next;
};

/* clang-format off */
static const struct v8_space_layout layouts[] = {
    {10, {368, 416, 400, 408, 0, 376, 392, 0, 384}, .young_top = 50672, .space_first = 168,
     .young_first = 520, .young_current = 608,
     .page_start = 24, .page_end = 32, .page_sweeping = 192, .page_next = 232},
    {11, {360, 408, 392, 400, 0, 368, 0, 0, 376}, .young_top = 192, .space_first = 40,
     .young_first = 400, .young_current = 496,
     .page_start = 24, .page_end = 32, .page_sweeping = 224, .page_next = 264},
    {12, {208, 256, 240, 248, 288, 216, 0, 280, 224}, .young_top = 200, .space_first = 40,
     .young_first = 160, .young_current = 256, .young_end = 432,
     .page_start = 32, .page_end = 40, .page_sweeping = 240, .page_next = 264},
    {13, {216, 264, 248, 256, 304, 224, 0, 288, 232}, .young_top = 208, .space_first = 40,
     .young_first = 136, .young_current = 208, .young_end = 352,
     .page_start = 72, .page_end = 56, .page_sweeping = 240, .page_next = 264},
    {14, {144, 192, 176, 184, 232, 152, 0, 216, 160}, .young_top = 208, .space_first = 40,
     .young_first = 120, .young_current = 176, .young_end = 304,
     .page_start = 72, .page_end = 56, .page_sweeping = 248, .page_next = 256},
};
/* clang-format on */

/* The address of a space, or 0. */
static uint64_t space_at(const struct v8_spaces *spaces, struct memory *memory,
                         enum v8_space space) {
    uint16_t offset = spaces->layout->spaces[space];
    uint64_t address = offset ? memory_word(memory, spaces->heap + offset) : 0;

    return address && memory_word(memory, address + SPACE_HEAP) == spaces->heap ? address : 0;
}

bool v8_spaces_at(const struct v8_build *build, int memory, uint64_t address,
                  struct v8_spaces *spaces) {
    struct memory reading = memory_over(memory);
    struct v8_spaces found = {build, NULL, memory};
    struct v8_moment moment;
    struct v8_page page;

    for (size_t i = 0; i < G_N_ELEMENTS(layouts); i++)
        if (layouts[i].major == build->major)
            found.layout = &layouts[i];
    if (build->layout.has_page_metadata)
        address = memory_word(&reading, address + V8_PAGE_METADATA);
    found.heap = memory_word(&reading, address + build->layout.page_heap);
    found.isolate = memory_word(&reading, found.heap + build->heap_isolate);
    if (!found.layout || found.heap - found.isolate > ISOLATE_TO_HEAP_MAX ||
        !space_at(&found, &reading, V8_SPACE_OLD) || !v8_spaces_page(&found, address, &page) ||
        !v8_spaces_moment(&found, &moment))
        return false;
    *spaces = found;
    return true;
}

bool v8_spaces_moment(const struct v8_spaces *spaces, struct v8_moment *moment) {
    const struct v8_layout *layout = &spaces->build->layout;
    struct memory memory = memory_over(spaces->memory);
    uint64_t young = memory_word(&memory, spaces->heap + spaces->layout->spaces[V8_SPACE_YOUNG]);
    uint64_t state = spaces->heap + layout->heap_state;

    moment->first_young = young ? memory_word(&memory, young + spaces->layout->young_first) : 0;
    moment->state = (uint32_t)memory_uint(&memory, state, sizeof(uint32_t));

    uint64_t counts = memory_word(&memory, state + layout->heap_count);
    moment->n_full = (uint32_t)counts;
    moment->n_collections = (uint32_t)(counts >> 32);
    return !memory.failed && moment->state < V8_STATE_TEAR_DOWN;
}

bool v8_moment_equals(const struct v8_moment *left, const struct v8_moment *right) {
    return left->state == right->state && left->n_full == right->n_full &&
           left->n_collections == right->n_collections && left->first_young == right->first_young;
}

uint64_t v8_spaces_first(const struct v8_spaces *spaces, enum v8_space space, uint64_t *committed) {
    const struct v8_space_layout *layout = spaces->layout;
    struct memory memory = memory_over(spaces->memory);
    uint64_t address = space_at(spaces, &memory, space);

    memory.failed |= !address;
    *committed = memory_word(&memory, address + SPACE_COMMITTED);
    return memory_word(
        &memory, address + (space == V8_SPACE_YOUNG ? layout->young_first : layout->space_first));
}

bool v8_spaces_page(const struct v8_spaces *spaces, uint64_t address, struct v8_page *page) {
    const struct v8_space_layout *layout = spaces->layout;
    struct memory memory = memory_over(spaces->memory);
    uint64_t heap = memory_word(&memory, address + spaces->build->layout.page_heap);

    page->address = address;
    page->area.start = memory_word(&memory, address + layout->page_start);
    page->area.end = memory_word(&memory, address + layout->page_end);
    page->swept = !memory_word(&memory, address + layout->page_sweeping);
    page->next = memory_word(&memory, address + layout->page_next);
    return !memory.failed && heap == spaces->heap && page->area.start < page->area.end &&
           page->area.end - page->area.start <= AREA_MAX && page->area.start % V8_WORD == 0;
}

struct v8_range v8_spaces_reserved(const struct v8_spaces *spaces, enum v8_space space) {
    struct memory memory = memory_over(spaces->memory);
    uint64_t top = spaces->isolate + spaces->layout->young_top;
    struct v8_range range;

    memory_read(&memory, top + (space == V8_SPACE_OLD ? YOUNG_TO_OLD_TOP : 0), &range,
                sizeof(range));
    return range;
}

bool v8_spaces_young_end(const struct v8_spaces *spaces, struct v8_page *page, uint64_t *end) {
    const struct v8_space_layout *layout = spaces->layout;
    struct memory memory = memory_over(spaces->memory);
    uint64_t young = space_at(spaces, &memory, V8_SPACE_YOUNG);

    if (!young ||
        !v8_spaces_page(spaces, memory_word(&memory, young + layout->young_current), page))
        return false;
    *end = v8_spaces_reserved(spaces, V8_SPACE_YOUNG).start;
    if (!*end && layout->young_end)
        *end = memory_word(&memory, young + layout->young_end);
    return *end >= page->area.start && *end <= page->area.end;
}
