#include "daemon/runtime/v8/heap.h"

#include "lib/profile/model.h"

#define BYTES_MAX (4U << 20)
#define HELD_BYTE_COST 16
#define REPLACEMENT_CHARACTER 0xfffd

/* A string's instance type is made of these. */
#define STRING_SHAPE_MASK 7
#define STRING_UNCACHED 16

enum string_shape {
    SEQUENTIAL,
    CONS,
    EXTERNAL,
    SLICED,
    THIN = 5,
};

#define STRING_FIRST 16  /* its characters, first half, resource, parent or real self */
#define STRING_SECOND 24 /* its second half, resource's characters, or offset in its parent */
#define RESOURCE_CHARACTERS 8
#define STRING_PIECES_MAX 256
#define CHUNK_UNITS 32768U

bool v8_require(const struct v8_heap *heap, bool condition) {
    heap->memory->failed |= !condition;
    return !heap->memory->failed;
}

void v8_charge(const struct v8_heap *heap, size_t bytes) {
    memory_spend(heap->memory, bytes * HELD_BYTE_COST);
}

uint64_t v8_field(const struct v8_heap *heap, uint64_t object, uint64_t offset) {
    v8_require(heap, v8_is_object(object));
    return memory_word(heap->memory, object - V8_TAG + offset);
}

uint32_t v8_field_u32(const struct v8_heap *heap, uint64_t object, uint64_t offset) {
    v8_require(heap, v8_is_object(object));
    return (uint32_t)memory_uint(heap->memory, object - V8_TAG + offset, sizeof(uint32_t));
}

int32_t v8_field_smi(const struct v8_heap *heap, uint64_t object, uint64_t offset) {
    uint64_t word = v8_field(heap, object, offset);

    return v8_require(heap, v8_is_smi(word)) ? v8_smi(word) : 0;
}

static bool has_fixed_map(const struct v8_heap *heap, uint16_t type) {
    static const enum v8_class classes[] = {
        V8_SHARED, V8_SCRIPT,        V8_SCOPE,      V8_WEAK_LIST,      V8_BYTECODE, V8_CODE,
        V8_BYTES,  V8_TRUSTED_BYTES, V8_DEOPT_DATA, V8_SHARED_WRAPPER, V8_STREAM};

    for (size_t i = 0; i < G_N_ELEMENTS(classes); i++)
        if (type == heap->build->layout.types[classes[i]])
            return true;
    return type < V8_STRING_TYPES;
}

uint32_t v8_type(const struct v8_heap *heap, uint64_t word) {
    if (!v8_is_object(word))
        return V8_NO_TYPE;

    uint64_t map = v8_field(heap, word, 0);
    size_t slot = map % G_N_ELEMENTS(heap->fixed->slots);
    if (heap->fixed && v8_is_object(map) && heap->fixed->slots[slot].map == map)
        return heap->fixed->slots[slot].type;

    uint16_t type = (uint16_t)v8_field_u32(heap, map, V8_MAP_TYPE);
    if (heap->memory->failed)
        return V8_NO_TYPE;
    if (heap->fixed && has_fixed_map(heap, type)) {
        heap->fixed->slots[slot].map = map;
        heap->fixed->slots[slot].type = type;
    }
    return type;
}

static bool is_of(const struct v8_heap *heap, uint32_t type, enum v8_class class) {
    /* A class that this build lacks has type 0, which is a string's. */
    return type >= V8_STRING_TYPES && type == heap->build->layout.types[class];
}

bool v8_is(const struct v8_heap *heap, uint64_t word, enum v8_class class) {
    return is_of(heap, v8_type(heap, word), class);
}

bool v8_is_string(const struct v8_heap *heap, uint64_t word) {
    return v8_type(heap, word) < V8_STRING_TYPES;
}

uint64_t v8_as(const struct v8_heap *heap, uint64_t word, enum v8_class class) {
    v8_require(heap, v8_is(heap, word, class));
    return word;
}

uint64_t v8_element(const struct v8_heap *heap, uint64_t array, uint32_t index) {
    v8_require(heap, (int64_t)index < v8_field_smi(heap, array, V8_ARRAY_LENGTH));
    return v8_field(heap, array, V8_ARRAY_DATA + (uint64_t)index * V8_WORD);
}

GBytes *v8_copy_bytes(const struct v8_heap *heap, uint64_t address, uint64_t size) {
    void *copy = size && size <= BYTES_MAX ? memory_copy(heap->memory, address, size) : NULL;

    return g_bytes_new_take(copy, copy ? size : 0);
}

GBytes *v8_bytes(const struct v8_heap *heap, uint64_t word) {
    uint32_t type = v8_type(heap, word);
    bool is_bytes = is_of(heap, type, V8_BYTES) || is_of(heap, type, V8_TRUSTED_BYTES);
    uint32_t size = is_bytes ? (uint32_t)v8_field_smi(heap, word, V8_ARRAY_LENGTH) : 0;

    return v8_copy_bytes(heap, word - V8_TAG + V8_ARRAY_DATA, size);
}

/* Part of a string, which may be made of others. */
struct piece {
    uint64_t string;
    uint64_t from;
    uint64_t count;
};

static uint64_t characters_of(const struct v8_heap *heap, uint64_t string, uint32_t type) {
    if ((type & STRING_SHAPE_MASK) == SEQUENTIAL)
        return string - V8_TAG + STRING_FIRST;
    v8_require(heap, (type & STRING_SHAPE_MASK) == EXTERNAL);
    if (type & STRING_UNCACHED)
        return memory_word(heap->memory,
                           v8_field(heap, string, STRING_FIRST) + RESOURCE_CHARACTERS);
    return v8_field(heap, string, STRING_SECOND);
}

static void read_flat(const struct v8_heap *heap, struct piece piece, uint32_t type,
                      v8_text_fn *take, void *context) {
    size_t width = type & V8_STRING_ONE_BYTE ? 1 : 2;
    uint64_t address = characters_of(heap, piece.string, type) + piece.from * width;
    size_t chunk = MIN(piece.count, CHUNK_UNITS);
    g_autofree void *units = g_malloc(chunk * width);

    for (size_t count; (count = MIN(piece.count, chunk)); piece.count -= count) {
        if (!memory_read(heap->memory, address, units, count * width))
            return;
        take(context, units, width, count);
        address += count * width;
    }
}

/* Writes the two halves, the one that comes first last. */
static void split_cons(const struct v8_heap *heap, struct piece whole, struct piece halves[2]) {
    uint64_t first = v8_field(heap, whole.string, STRING_FIRST);
    uint64_t length = v8_field_u32(heap, first, V8_STRING_LENGTH);
    uint64_t skipped = MIN(whole.from, length);
    uint64_t taken = MIN(whole.count, length - skipped);

    halves[0] = (struct piece){v8_field(heap, whole.string, STRING_SECOND), whole.from - skipped,
                               whole.count - taken};
    halves[1] = (struct piece){first, skipped, taken};
}

void v8_string_read(const struct v8_heap *heap, uint64_t string, uint32_t limit, v8_text_fn *take,
                    void *context) {
    uint32_t length = v8_field_u32(heap, string, V8_STRING_LENGTH);
    struct piece pending[STRING_PIECES_MAX] = {{string, 0, MIN(length, limit)}};

    for (size_t n = 1; n && v8_require(heap, n < G_N_ELEMENTS(pending));) {
        struct piece piece = pending[--n];
        if (!piece.count)
            continue;

        uint32_t type = v8_type(heap, piece.string);
        uint32_t shape = type & STRING_SHAPE_MASK;
        v8_require(heap, type < V8_STRING_TYPES);
        v8_require(heap,
                   piece.from + piece.count <= v8_field_u32(heap, piece.string, V8_STRING_LENGTH));
        if (shape == CONS) {
            split_cons(heap, piece, &pending[n]);
            n += 2;
        } else if (shape == SLICED || shape == THIN) {
            if (shape == SLICED)
                piece.from += (uint32_t)v8_field_smi(heap, piece.string, STRING_SECOND);
            piece.string = v8_field(heap, piece.string, STRING_FIRST);
            pending[n++] = piece;
        } else {
            read_flat(heap, piece, type, take, context);
        }
    }
}

static void append_units(void *context, const void *units, size_t width, size_t count) {
    GArray *all = context;
    guint first = all->len;

    g_array_set_size(all, first + (guint)count);
    for (size_t i = 0; i < count; i++)
        g_array_index(all, uint16_t, first + i) = v8_unit(units, width, i);
}

/* They are no error to JavaScript. */
static void replace_lone_surrogates(uint16_t *units, size_t count) {
    const uint16_t mask = 0xfc00, high = 0xd800, low = 0xdc00;

    for (size_t i = 0; i < count; i++) {
        if ((units[i] & mask) == high && i + 1 < count && (units[i + 1] & mask) == low)
            i++;
        else if ((units[i] & mask) == high || (units[i] & mask) == low)
            units[i] = REPLACEMENT_CHARACTER;
    }
}

char *v8_string(const struct v8_heap *heap, uint64_t word) {
    g_autoptr(GArray) units = g_array_new(TRUE, FALSE, sizeof(uint16_t));

    if (v8_is_string(heap, word))
        v8_string_read(heap, word, PROFILE_NAME_MAX, append_units, units);
    v8_charge(heap, units->len * sizeof(uint16_t));
    replace_lone_surrogates((uint16_t *)units->data, units->len);
    return g_utf16_to_utf8((const gunichar2 *)units->data, units->len, NULL, NULL, NULL);
}
