#include "daemon/runtime/v8/shape.h"

#include "daemon/runtime/v8/constructor.h"

#define SHAPES_MAX 16384
#define RECENT_SLOTS 2039
#define PROTOTYPE_SLOTS 61
#define NAME_ALLOWANCE (64 << 20)

#define NATIVE_CONTEXT_FROM_LAST 2
#define PROPERTY_ARRAY_LENGTH_BITS 10
#define DESCRIPTOR_COUNT_BITS 16
#define DESCRIPTOR_SIZE 24
#define COUNT_BITS 32

struct v8_shapes {
    const struct v8_build *build;
    struct census_tally *tally;
    GHashTable *by_map;
    /* In front of that. A word that is no map has a slot with no shape. */
    struct {
        uint64_t word;
        struct v8_shape *shape;
    } recent[RECENT_SLOTS];
    /* Thousands of maps can share a prototype. Any collection may move one. */
    struct {
        uint64_t object;
        uint32_t n_collections;
        struct census_counts *counts;
    } prototypes[PROTOTYPE_SLOTS];
};

struct v8_shapes *v8_shapes_new(const struct v8_build *build, struct census_tally *tally) {
    struct v8_shapes *shapes = g_new0(struct v8_shapes, 1);

    shapes->build = build;
    shapes->tally = tally;
    shapes->by_map = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    return shapes;
}

void v8_shapes_free(struct v8_shapes *shapes) {
    if (!shapes)
        return;
    g_hash_table_unref(shapes->by_map);
    g_free(shapes);
}

void v8_shapes_clear(struct v8_shapes *shapes) {
    g_hash_table_remove_all(shapes->by_map);
    memset(shapes->recent, 0, sizeof(shapes->recent));
}

void v8_shapes_trim(struct v8_shapes *shapes) {
    if (g_hash_table_size(shapes->by_map) > SHAPES_MAX)
        v8_shapes_clear(shapes);
}

static bool is_array(const struct v8_build *build, uint16_t type) {
    /* Hash tables and other arrays of words lie between these two. */
    return (type >= build->bulk_types[V8_BULK_ARRAY] && type < build->layout.types[V8_BYTES]) ||
           type == build->bulk_types[V8_BULK_DOUBLES];
}

static bool is_context(const struct v8_build *build, uint16_t type) {
    return type >= build->bulk_types[V8_BULK_FIRST_CONTEXT] &&
           type <= build->bulk_types[V8_BULK_LAST_CONTEXT];
}

/* For the classes whose one subclass has the next type. */
static bool is_family(const struct v8_build *build, uint16_t type, enum v8_bulk_class class) {
    return type == build->bulk_types[class] || type == build->bulk_types[class] + 1;
}

static struct v8_shape counted(uint16_t header, uint8_t item) {
    return (struct v8_shape){.extent = V8_EXTENT_COUNTED,
                             .header = header,
                             .item = item,
                             .count_shift = V8_SMI_SHIFT,
                             .count_bits = COUNT_BITS};
}

static struct v8_shape lay_out_variable(const struct v8_build *build, uint16_t type) {
    const uint16_t *bulk = build->bulk_types;
    struct v8_shape shape = counted(V8_ARRAY_DATA, V8_WORD);

    if (type < V8_STRING_TYPES) {
        shape.item = type & V8_STRING_ONE_BYTE ? 1 : 2;
    } else if (type == bulk[V8_BULK_FREE]) {
        shape = counted(0, build->free_in_words ? V8_WORD : 1);
    } else if (type == build->layout.types[V8_BYTES]) {
        shape.item = 1;
    } else if (type == bulk[V8_BULK_PROPERTIES]) {
        shape.count_bits = PROPERTY_ARRAY_LENGTH_BITS;
    } else if (type == build->layout.types[V8_WEAK_LIST] ||
               type == bulk[V8_BULK_LAST_CONTEXT] - NATIVE_CONTEXT_FROM_LAST) {
        shape.header += V8_WORD; /* the one's length in use; the other's queue of microtasks */
    } else if (is_family(build, type, V8_BULK_DESCRIPTORS)) {
        shape = counted(build->descriptors_start, DESCRIPTOR_SIZE);
        shape.count_shift = 0;
        shape.count_bits = DESCRIPTOR_COUNT_BITS;
    } else if (!is_array(build, type) && !is_context(build, type) &&
               !is_family(build, type, V8_BULK_WEAK_ARRAY)) {
        shape.extent = V8_EXTENT_OPEN;
    }
    return shape;
}

static struct v8_shape *read_shape(const struct v8_build *build, struct memory *memory,
                                   uint64_t word) {
    const struct v8_heap heap = {build, memory};
    uint16_t type = (uint16_t)v8_field_u32(&heap, word, V8_MAP_TYPE);
    uint8_t words = (uint8_t)v8_field_u32(&heap, word, V8_MAP_WORDS);
    uint64_t meta = v8_field(&heap, word, 0);
    bool is_map =
        (uint16_t)v8_field_u32(&heap, meta, V8_MAP_TYPE) == build->bulk_types[V8_BULK_MAP] &&
        v8_type(&heap, meta) == build->bulk_types[V8_BULK_MAP];

    memory->failed = memory->allowance < 0;
    if (!is_map)
        return NULL;

    struct v8_shape shape =
        words ? (struct v8_shape){.header = words * V8_WORD} : lay_out_variable(build, type);
    shape.map = word;
    shape.type = type;
    /* The fillers of one and two words have the type before. */
    shape.is_free =
        type == build->bulk_types[V8_BULK_FREE] || type + 1 == build->bulk_types[V8_BULK_FREE];
    return g_memdup2(&shape, sizeof(shape));
}

struct v8_shape *v8_shapes_find(struct v8_shapes *shapes, struct memory *memory, uint64_t word) {
    if (!v8_is_object(word))
        return NULL;

    size_t slot = word % RECENT_SLOTS;
    if (shapes->recent[slot].word == word)
        return shapes->recent[slot].shape;

    struct v8_shape *shape = g_hash_table_lookup(shapes->by_map, GSIZE_TO_POINTER(word));
    if (!shape && (shape = read_shape(shapes->build, memory, word)))
        g_hash_table_insert(shapes->by_map, GSIZE_TO_POINTER(word), shape);
    if (!memory->failed) {
        shapes->recent[slot].word = word;
        shapes->recent[slot].shape = shape;
    }
    return shape;
}

static bool is_code(const struct v8_build *build, uint16_t type) {
    static const enum v8_class classes[] = {V8_SHARED, V8_SCRIPT,   V8_SCOPE, V8_BYTECODE,
                                            V8_CODE,   V8_FEEDBACK, V8_STREAM};

    for (size_t i = 0; i < G_N_ELEMENTS(classes); i++)
        if (type == build->layout.types[classes[i]])
            return true;
    return false;
}

/* The class of all objects of a type, or NULL if they go by their constructors. */
static const char *class_of_type(const struct v8_build *build, uint16_t type) {
    static const char *const primitives[] = {"(symbol)", "(bigint)", "(number)"};
    const uint16_t *bulk = build->bulk_types;

    if (type < V8_STRING_TYPES)
        return "(string)";
    if (type < V8_TYPE_SYMBOL + G_N_ELEMENTS(primitives))
        return primitives[type - V8_TYPE_SYMBOL];
    if ((unsigned)(type - build->layout.types[V8_FUNCTION]) < V8_FUNCTION_TYPES)
        return "Function";
    if (type >= bulk[V8_BULK_PROXY])
        return type == bulk[V8_BULK_PROXY] ? "Proxy" : NULL;
    if (is_array(build, type) || type == bulk[V8_BULK_PROPERTIES] ||
        type == build->layout.types[V8_BYTES])
        return "(array)";
    if (type == bulk[V8_BULK_MAP] || is_family(build, type, V8_BULK_DESCRIPTORS))
        return "(object shape)";
    if (is_context(build, type))
        return "(context)";
    return is_code(build, type) ? "(compiled code)" : "(system)";
}

static struct census_counts *row_for(const struct v8_shapes *shapes, const struct v8_heap *heap,
                                     const struct v8_constructor *found) {
    if (heap->memory->failed)
        return NULL;
    return census_tally_row(shapes->tally, *found->name ? found->name : "(anonymous)",
                            found->script);
}

struct census_counts *v8_shapes_name(struct v8_shapes *shapes, int memory,
                                     const struct v8_shape *shape, uint32_t n_collections) {
    const char *class = class_of_type(shapes->build, shape->type);

    if (class)
        return census_tally_row(shapes->tally, class, NULL);

    __attribute__((cleanup(v8_constructor_clear))) struct v8_constructor found = {0};
    const struct v8_heap heap = {shapes->build, &(struct memory){memory, false, NAME_ALLOWANCE}};
    if (v8_constructor_of_map(&heap, shape->map, &found))
        return row_for(shapes, &heap, &found);

    uint64_t prototype = v8_field(&heap, shape->map, V8_MAP_PROTOTYPE);
    __auto_type known = &shapes->prototypes[prototype % PROTOTYPE_SLOTS];
    if (known->object != prototype || known->n_collections != n_collections || !known->counts) {
        v8_constructor_of_prototype(&heap, prototype, &found);
        known->object = prototype;
        known->n_collections = n_collections;
        known->counts = row_for(shapes, &heap, &found);
    }
    return heap.memory->failed ? NULL : known->counts;
}
