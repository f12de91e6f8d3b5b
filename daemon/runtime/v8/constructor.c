#include "daemon/runtime/v8/constructor.h"

#include "daemon/runtime/v8/function.h"

#define MAP_FIRST_FIELD 9 /* a byte: the word at which an object's own fields start */
#define MAP_BITS_2 15
#define MAP_BITS_3 16
#define MAP_CONSTRUCTOR 32 /* or the map that this one was made from */
#define MAP_DESCRIPTORS 40
#define MAP_MADE_BY_BASE 1U
#define MAP_OF_PROTOTYPE (1U << 20)
#define MAP_OF_DICTIONARY (1U << 21)
#define MAP_N_DESCRIPTORS(bits) ((bits) >> 10 & 1023)

#define OBJECT_PROPERTIES 8
#define SYMBOL_DESCRIPTION 16

#define ENTRY_WORDS                                                                                \
    3 /* a descriptor's key, details and value; a dictionary's key, value, details */
#define DETAILS_ACCESSOR 1U
#define DETAILS_IN_DESCRIPTOR (1U << 5)
#define DETAILS_FIELD(details) ((details) >> 19 & 1023)

#define CONSTRUCTOR_KEY "constructor"
#define TAG_KEY "Symbol.toStringTag"
#define PLAIN "Object"

/* The values of the two properties of a prototype that can name its heirs, or 0. */
struct naming {
    uint64_t constructor, tag;
};

void v8_constructor_clear(struct v8_constructor *constructor) {
    g_clear_pointer(&constructor->name, g_free);
    g_clear_pointer(&constructor->script, g_free);
}

static uint8_t map_byte(const struct v8_heap *heap, uint64_t map, uint64_t offset) {
    return (uint8_t)v8_field_u32(heap, map, offset);
}

static bool is_function(const struct v8_heap *heap, uint64_t word) {
    return v8_type(heap, word) - heap->build->layout.types[V8_FUNCTION] < V8_FUNCTION_TYPES;
}

static void describe(const struct v8_heap *heap, uint64_t function, struct v8_constructor *found) {
    const struct v8_layout *layout = &heap->build->layout;
    uint64_t shared = v8_as(heap, v8_field(heap, function, layout->function_shared), V8_SHARED);
    uint64_t script = v8_field(heap, shared, layout->shared_script);

    found->name = v8_function_name(heap, shared);
    if (v8_is(heap, script, V8_DEBUG_INFO))
        script = v8_field(heap, script, V8_DEBUG_INFO_SCRIPT);
    if (v8_is(heap, script, V8_SCRIPT))
        found->script = v8_string(heap, v8_field(heap, script, V8_SCRIPT_NAME));
}

bool v8_constructor_of_map(const struct v8_heap *heap, uint64_t map, struct v8_constructor *found) {
    /* A class's prototype is no instance of it, or of its base. */
    if (v8_field_u32(heap, map, MAP_BITS_3) & MAP_OF_PROTOTYPE) {
        found->name = g_strdup(PLAIN);
        return true;
    }
    if (!(map_byte(heap, map, MAP_BITS_2) & MAP_MADE_BY_BASE))
        return false;

    uint64_t maker = v8_field(heap, map, MAP_CONSTRUCTOR);
    while (v8_type(heap, maker) == heap->build->bulk_types[V8_BULK_MAP])
        maker = v8_field(heap, maker, MAP_CONSTRUCTOR);
    if (!is_function(heap, maker))
        return false;
    describe(heap, maker, found);
    if (*found->name && !g_str_equal(found->name, PLAIN))
        return true;
    v8_constructor_clear(found);
    return false;
}

static bool is_text(const struct v8_heap *heap, uint64_t word, const char *text) {
    if (!v8_is_string(heap, word) || v8_field_u32(heap, word, V8_STRING_LENGTH) != strlen(text))
        return false;

    g_autofree char *read = v8_string(heap, word);
    return g_str_equal(read, text);
}

/* Where the value of the property with this key belongs, or NULL if it names nothing. */
static uint64_t *place_for(const struct v8_heap *heap, uint64_t key, struct naming *naming) {
    if (v8_type(heap, key) == V8_TYPE_SYMBOL)
        return is_text(heap, v8_field(heap, key, SYMBOL_DESCRIPTION), TAG_KEY) ? &naming->tag
                                                                               : NULL;
    return is_text(heap, key, CONSTRUCTOR_KEY) ? &naming->constructor : NULL;
}

static uint64_t field_value(const struct v8_heap *heap, uint64_t object, uint64_t map,
                            uint64_t index) {
    uint64_t first = map_byte(heap, map, MAP_FIRST_FIELD);
    uint64_t n_inside = map_byte(heap, map, V8_MAP_WORDS) - first;

    if (index < n_inside)
        return v8_field(heap, object, (first + index) * V8_WORD);
    return v8_field(heap, v8_field(heap, object, OBJECT_PROPERTIES),
                    V8_ARRAY_DATA + (index - n_inside) * V8_WORD);
}

static struct naming search_descriptors(const struct v8_heap *heap, uint64_t object, uint64_t map) {
    uint32_t count = MAP_N_DESCRIPTORS(v8_field_u32(heap, map, MAP_BITS_3));
    uint64_t descriptors = v8_field(heap, map, MAP_DESCRIPTORS);
    struct naming naming = {0};

    for (uint64_t i = 0; i < count && !heap->memory->failed; i++) {
        uint64_t entry = heap->build->descriptors_start + i * ENTRY_WORDS * V8_WORD;
        uint64_t *place = place_for(heap, v8_field(heap, descriptors, entry), &naming);
        if (!place)
            continue;

        uint32_t details = (uint32_t)v8_field_smi(heap, descriptors, entry + V8_WORD);
        if (details & DETAILS_ACCESSOR)
            continue;
        *place = details & DETAILS_IN_DESCRIPTOR
                     ? v8_field(heap, descriptors, entry + UINT64_C(2) * V8_WORD)
                     : field_value(heap, object, map, DETAILS_FIELD(details));
    }
    return naming;
}

/* From the end, since what precedes the entries differs between versions, and holds no key. */
static struct naming search_dictionary(const struct v8_heap *heap, uint64_t object) {
    uint64_t table = v8_field(heap, object, OBJECT_PROPERTIES);
    int64_t length = v8_field_smi(heap, table, V8_ARRAY_LENGTH);
    struct naming naming = {0};

    for (int64_t i = length - ENTRY_WORDS; i > 0 && !heap->memory->failed; i -= ENTRY_WORDS) {
        uint64_t entry = V8_ARRAY_DATA + (uint64_t)i * V8_WORD;
        uint64_t *place = place_for(heap, v8_field(heap, table, entry), &naming);

        if (place)
            *place = v8_field(heap, table, entry + V8_WORD);
    }
    return naming;
}

/* A proxy, which is the first of the types of objects, has no properties of its own. */
static bool has_properties(const struct v8_heap *heap, uint64_t word) {
    uint32_t type = v8_type(heap, word);

    return type != V8_NO_TYPE && type > heap->build->bulk_types[V8_BULK_PROXY];
}

void v8_constructor_of_prototype(const struct v8_heap *heap, uint64_t prototype,
                                 struct v8_constructor *found) {
    while (has_properties(heap, prototype)) {
        uint64_t map = v8_field(heap, prototype, 0);
        struct naming naming = v8_field_u32(heap, map, MAP_BITS_3) & MAP_OF_DICTIONARY
                                   ? search_dictionary(heap, prototype)
                                   : search_descriptors(heap, prototype, map);

        /* The program may have added a property since we read the map. */
        v8_require(heap, v8_field(heap, prototype, 0) == map);
        if (is_function(heap, naming.constructor)) {
            describe(heap, naming.constructor, found);
            return;
        }
        if (v8_is_string(heap, naming.tag)) {
            found->name = v8_string(heap, naming.tag);
            return;
        }
        prototype = v8_field(heap, map, V8_MAP_PROTOTYPE);
    }
    found->name = g_strdup(PLAIN);
}
