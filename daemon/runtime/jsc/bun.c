#include "daemon/runtime/jsc/bun.h"

#include "daemon/runtime/jsc/wyhash.h"
#include "lib/base/vlq.h"

#define GLOBAL_REACH 8192
#define MACHINE_REACH (128U << 10)
#define SEARCHES_MAX 4
#define PAGE_WORDS 512
#define TABLE_NEARNESS 64
#define ALLOCATOR_REACH_BITS 36

/* Zig's HashMap points to a byte for each slot, and has these just before them. */
#define TABLE_VALUES (-24)
#define TABLE_KEYS (-16)
#define TABLE_CAPACITY (-8)
#define TABLE_CAPACITY_MAX (1U << 20)
#define TABLE_SLOT_USED 0x80
#define TABLE_PROBES_MAX 256
#define VALUE_POINTER ((UINT64_C(1) << 49) - 1)

/* A map is first its size, two counts and the text of its mappings. */
#define TEXT_START 24
#define TEXT_SIZE_MAX (64U << 20)
#define TEXT_CHUNK 4096
#define SEGMENT_SIZE_MAX 64
#define MARKED_MAPS_MAX 256

/* Once it has served a stack trace, it has an array of each field instead. */
#define PARSED_REACH 128
#define MAPPINGS_MAX (1U << 24)

/* The state of the decoder after a segment. */
struct mark {
    uint32_t offset;
    struct jsc_place generated;
    struct jsc_place original;
    uint32_t source;
};

void jsc_bun_free(struct jsc_bun *bun) {
    if (bun && bun->marks)
        g_hash_table_unref(bun->marks);
    g_free(bun);
}

static bool is_after(struct jsc_place a, struct jsc_place b) {
    return a.line > b.line || (a.line == b.line && a.column > b.column);
}

static uint64_t look_up(struct memory *memory, uint64_t table, uint64_t key) {
    uint64_t slots = jsc_field(memory, table, 0);
    uint32_t capacity = jsc_field32(memory, slots, TABLE_CAPACITY);

    if (!capacity || capacity > TABLE_CAPACITY_MAX || (capacity & (capacity - 1)))
        return 0;
    for (uint64_t probe = key; probe - key < MIN(capacity, TABLE_PROBES_MAX); probe++) {
        uint64_t index = probe % capacity;
        uint64_t slot = jsc_peek(memory, slots + index, 1);

        if (!slot)
            break;
        if (slot & TABLE_SLOT_USED &&
            jsc_field(memory, jsc_field(memory, slots, TABLE_KEYS), index * JSC_WORD) == key)
            return jsc_field(memory, jsc_field(memory, slots, TABLE_VALUES), index * JSC_WORD) &
                   VALUE_POINTER;
    }
    return 0;
}

/* The VM has a pointer to its own table, which has this key. Returns the table's offset, or 0. */
static uint32_t find_table(struct memory *memory, uint64_t machine, uint64_t key) {
    uint64_t words[PAGE_WORDS];

    for (uint32_t offset = 0; offset < MACHINE_REACH; offset += sizeof(words)) {
        if (!jsc_read(memory, machine + offset, words, sizeof(words)))
            break;
        for (size_t i = 0; i < PAGE_WORDS; i++)
            if (machine + offset + i * JSC_WORD - words[i] < TABLE_NEARNESS &&
                look_up(memory, words[i], key))
                return (uint32_t)(words[i] - machine);
    }
    return 0;
}

static uint64_t find_map(struct jsc_bun *bun, struct memory *memory, uint64_t global,
                         const char *path) {
    uint64_t key = wyhash(path, strlen(path));

    if (!bun->table && bun->searches++ < SEARCHES_MAX) {
        for (uint32_t offset = 0; !bun->table && offset < GLOBAL_REACH; offset += JSC_WORD) {
            uint64_t machine = jsc_field(memory, global, offset);

            /* Bun allocates apart from the engine, whose objects lie around the global one. */
            bun->machine = offset;
            if (jsc_is_pointer(machine) && (machine ^ global) >> ALLOCATOR_REACH_BITS)
                bun->table = find_table(memory, machine, key);
        }
    }
    return bun->table ? look_up(memory, jsc_field(memory, global, bun->machine) + bun->table, key)
                      : 0;
}

/* Moves `mark` over one chunk, but not past `wanted`. Returns 1 if there is more, 0, or -1. */
static int advance(struct memory *memory, uint64_t map, uint64_t size, struct jsc_place wanted,
                   struct mark *mark) {
    char text[TEXT_CHUNK];
    struct cursor in = cursor_over(text, MIN(size - mark->offset, sizeof(text)));
    size_t margin = in.size == size - mark->offset ? 0 : SEGMENT_SIZE_MAX;
    uint32_t start = mark->offset;

    if (!jsc_read(memory, map + start, text, in.size))
        return -1;
    while (cursor_left(&in) > margin) {
        struct mark next = *mark;

        if (text[in.offset] == ';' || text[in.offset] == ',') {
            if (cursor_u8(&in) == ';')
                next.generated = (struct jsc_place){next.generated.line + 1};
        } else {
            vlq_add(&in, &next.generated.column);
            vlq_add(&in, &next.source);
            vlq_add(&in, &next.original.line);
            vlq_add(&in, &next.original.column);
        }
        if (in.failed || next.source)
            return -1;
        if (is_after(next.generated, wanted))
            return 0;
        next.offset = start + (uint32_t)in.offset;
        *mark = next;
    }
    return margin != 0;
}

static GArray *marks_of(struct jsc_bun *bun, uint64_t identity) {
    if (!bun->marks)
        bun->marks = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_array_unref);

    GArray *marks = g_hash_table_lookup(bun->marks, (void *)identity);
    if (marks)
        return marks;
    if (g_hash_table_size(bun->marks) >= MARKED_MAPS_MAX)
        g_hash_table_remove_all(bun->marks);
    marks = g_array_new(FALSE, FALSE, sizeof(struct mark));
    g_array_append_val(marks, ((struct mark){TEXT_START}));
    g_hash_table_insert(bun->marks, (void *)identity, marks);
    return marks;
}

static bool map_by_text(struct jsc_bun *bun, struct memory *memory, uint64_t map,
                        struct jsc_place *place) {
    uint64_t size = jsc_field(memory, map, 0);
    uint64_t count = jsc_field(memory, map, JSC_WORD);

    if (size <= TEXT_START || size > TEXT_SIZE_MAX || !count || count > size)
        return false;

    GArray *marks = marks_of(bun, jsc_mix(jsc_mix(jsc_mix(0, map), size), count));
    guint index = marks->len - 1;
    while (index && is_after(g_array_index(marks, struct mark, index).generated, *place))
        index--;

    struct mark mark = g_array_index(marks, struct mark, index);
    int more;
    while ((more = advance(memory, map, size, *place, &mark)) > 0)
        if (++index == marks->len)
            g_array_append_val(marks, mark);
    if (more < 0 || mark.generated.line != place->line)
        return false;
    *place = mark.original;
    return true;
}

static struct jsc_place place_at(struct memory *memory, uint64_t array, uint64_t index) {
    uint64_t word = jsc_peek(memory, array + index * JSC_WORD, JSC_WORD);

    return (struct jsc_place){(uint32_t)word, (uint32_t)(word >> 32)};
}

/* `list` may be a pointer, a length and a capacity. The generated places come first. */
static bool map_by_list(struct memory *memory, uint64_t list, struct jsc_place *place) {
    uint64_t array = jsc_field(memory, list, 0);
    uint64_t high = jsc_field(memory, list, JSC_WORD);
    uint64_t capacity = jsc_field(memory, list, 2 * JSC_WORD);
    uint64_t low = 0;

    if (!jsc_is_pointer(array) || !high || high > capacity || capacity > MAPPINGS_MAX)
        return false;
    while (high - low > 1) {
        uint64_t middle = (low + high) / 2;

        *(is_after(place_at(memory, array, middle), *place) ? &high : &low) = middle;
    }
    if (place_at(memory, array, low).line != place->line)
        return false;
    *place = place_at(memory, array, capacity + low);
    return true;
}

void jsc_bun_map(struct jsc_bun *bun, struct memory *memory, uint64_t global, const char *path,
                 struct jsc_place *place) {
    uint64_t map = find_map(bun, memory, global, path);
    struct jsc_place mapped = *place;
    bool found = map && map_by_text(bun, memory, map, &mapped);

    for (uint64_t offset = 0; map && !found && offset < PARSED_REACH; offset += JSC_WORD)
        found = map_by_list(memory, map + offset, &mapped);
    /* The text is freed when it is parsed. */
    if (found && find_map(bun, memory, global, path) == map)
        *place = mapped;
}
