#include "daemon/runtime/jsc/heap.h"

#define CLASS_NAME_MAX 32
#define STRUCTURE_ALIGNMENT 16
#define STRING_LENGTH_MAX INT32_MAX

/* Before a hash table's first slot. */
#define TABLE_MASK (-8)
#define TABLE_SIZE (-4)
#define TABLE_SIZE_MAX (1U << 20)
#define TABLE_CHUNK 512

/* Only a spent allowance outlasts the read that failed. */
static void forgive(struct memory *memory) {
    memory->failed = memory->allowance < 0;
}

bool jsc_read(struct memory *memory, uint64_t address, void *data, size_t size) {
    bool read = memory_read(memory, address, data, size);

    forgive(memory);
    return read;
}

uint64_t jsc_peek(struct memory *memory, uint64_t address, size_t size) {
    uint64_t value = memory_uint(memory, address, size);

    forgive(memory);
    return value;
}

bool jsc_class_matches(struct memory *memory, uint64_t class_info, const char *pattern) {
    uint64_t address = jsc_field(memory, class_info, 0);
    char name[CLASS_NAME_MAX + 1] = "";

    return address && jsc_read(memory, address, name, CLASS_NAME_MAX) && g_str_is_ascii(name) &&
           g_pattern_match_simple(pattern, name);
}

bool jsc_is_a(const struct jsc_heap *heap, uint64_t cell, const char *pattern) {
    uint32_t id = jsc_field32(heap->memory, cell, 0);

    return id && id % STRUCTURE_ALIGNMENT == 0 &&
           jsc_class_matches(heap->memory,
                             jsc_field(heap->memory, heap->structures + id, heap->class_info),
                             pattern);
}

uint32_t jsc_string_length(struct memory *memory, uint64_t string) {
    uint32_t length = jsc_field32(memory, string, JSC_STRING_LENGTH);

    return length <= STRING_LENGTH_MAX && jsc_field32(memory, string, 0) ? length : 0;
}

char *jsc_string_part(struct memory *memory, uint64_t string, uint32_t start, uint32_t count) {
    uint32_t length = jsc_string_length(memory, string);

    if (start >= length)
        return NULL;
    count = MIN(count, length - start);

    size_t width = jsc_field32(memory, string, JSC_STRING_FLAGS) & JSC_STRING_IS_LATIN1 ? 1 : 2;
    uint64_t data = jsc_field(memory, string, JSC_STRING_DATA) + start * width;
    g_autofree gunichar2 *units = g_new(gunichar2, count);
    if (!jsc_read(memory, data, units, count * width))
        return NULL;
    if (width == 1)
        for (uint32_t i = count; i-- > 0;)
            units[i] = ((const uint8_t *)units)[i];

    char *text = g_utf16_to_utf8(units, count, NULL, NULL, NULL);
    if (text)
        return text;
    /* JavaScript allows half a pair. */
    for (uint32_t i = 0; i < count; i++)
        if (g_unichar_type(units[i]) == G_UNICODE_SURROGATE)
            units[i] = '?';
    return g_utf16_to_utf8(units, count, NULL, NULL, NULL);
}

GArray *jsc_set_members(struct memory *memory, uint64_t table, size_t limit) {
    GArray *members = g_array_new(FALSE, FALSE, sizeof(uint64_t));
    uint32_t size = jsc_field32(memory, table, TABLE_SIZE);
    uint64_t slots[TABLE_CHUNK];

    if (size > TABLE_SIZE_MAX || (size & (size - 1)) ||
        jsc_field32(memory, table, TABLE_MASK) != size - 1)
        return members;
    for (uint32_t done = 0; done < size && members->len < limit; done += TABLE_CHUNK) {
        size_t count = MIN(size, TABLE_CHUNK);

        jsc_read(memory, table + done * JSC_WORD, slots, count * JSC_WORD);
        for (size_t i = 0; i < count && members->len < limit; i++)
            if (jsc_is_pointer(slots[i]))
                g_array_append_val(members, slots[i]);
    }
    return members;
}
