#include "daemon/runtime/v8/page.h"

#define HEADER_WORDS 2    /* that every object of variable size has */
#define UNUSED_WORDS 64   /* so many zeros in a row end an object of open extent */
#define RESUME_OBJECTS 4U /* must follow each other before we believe that we are in step again */

struct splitting {
    const struct v8_area *area;
    struct v8_shapes *shapes;
    struct memory *memory;
};

static struct v8_shape *shape_at(const struct splitting *splitting, size_t at) {
    const struct v8_area *area = splitting->area;
    struct v8_shape *shape = v8_shapes_find(splitting->shapes, splitting->memory, area->words[at]);

    if (!shape || shape->is_free)
        return shape;
    return (area->only_type ? shape->type == area->type_limit : shape->type < area->type_limit)
               ? shape
               : NULL;
}

static size_t open_length(const struct splitting *splitting, size_t start) {
    const struct v8_area *area = splitting->area;
    size_t at = start + HEADER_WORDS, n_zeros = 0;

    for (; at < area->n_words && n_zeros < UNUSED_WORDS && !shape_at(splitting, at); at++)
        n_zeros = area->words[at] ? 0 : n_zeros + 1;
    memory_spend(splitting->memory, (at - start) * V8_WORD);
    return at - start - (n_zeros == UNUSED_WORDS ? n_zeros : 0);
}

/* In words, or 0 if no object can start there. */
static size_t length_at(const struct splitting *splitting, size_t at,
                        const struct v8_shape *shape) {
    size_t room = splitting->area->n_words - at;

    if (!shape || (shape->extent != V8_EXTENT_FIXED && room < HEADER_WORDS))
        return 0;
    if (shape->extent == V8_EXTENT_OPEN)
        return open_length(splitting, at);

    uint64_t bytes = shape->header;
    if (shape->extent == V8_EXTENT_COUNTED)
        bytes += shape->item * (splitting->area->words[at + 1] >> shape->count_shift &
                                ((UINT64_C(1) << shape->count_bits) - 1));

    uint64_t length = (bytes + V8_WORD - 1) / V8_WORD;
    return length <= room ? length : 0;
}

static bool starts_objects(const struct splitting *splitting, size_t at) {
    for (unsigned i = 0; i < RESUME_OBJECTS && at < splitting->area->n_words; i++) {
        size_t length = length_at(splitting, at, shape_at(splitting, at));

        if (!length)
            return false;
        at += length;
    }
    return true;
}

/* Moves on to where objects start again. Returns the bytes passed, but for those never written. */
static uint64_t resume(const struct splitting *splitting, size_t *at) {
    const struct v8_area *area = splitting->area;
    uint64_t bytes = 0;

    do
        bytes += area->words[(*at)++] ? V8_WORD : 0;
    while (*at < area->n_words && (splitting->memory->failed || !starts_objects(splitting, *at)));
    return bytes;
}

uint64_t v8_area_split(const struct v8_area *area, struct v8_shapes *shapes, struct memory *memory,
                       GArray *objects) {
    const struct splitting splitting = {area, shapes, memory};
    guint n_objects = objects->len;
    uint64_t unread = 0;
    bool after_object = false;

    /* Appending one at a time would take longer than all the rest. */
    g_array_set_size(objects, n_objects + (guint)area->n_words);
    for (size_t at = 0; at < area->n_words;) {
        struct v8_shape *shape = memory->failed ? NULL : shape_at(&splitting, at);
        size_t length = length_at(&splitting, at, shape);

        if (length && !memory->failed) {
            after_object = !shape->is_free;
            if (after_object)
                g_array_index(objects, struct v8_object, n_objects++) =
                    (struct v8_object){shape, length * V8_WORD};
            at += length;
            continue;
        }
        if (after_object && area->words[at])
            unread += g_array_index(objects, struct v8_object, --n_objects).bytes;
        after_object = false;
        unread += resume(&splitting, &at);
    }
    g_array_set_size(objects, n_objects);
    return unread;
}
