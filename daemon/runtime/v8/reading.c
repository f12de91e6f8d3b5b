#include "daemon/runtime/v8/reading.h"

#define CODE_START 40

/* A function starts at its parameters, after its keywords and name. */
#define HEAD_MAX INT64_C(256)

static const struct v8_function *add_function(struct v8_reading *reading, uint64_t shared) {
    guint index = reading->functions->len;
    g_array_set_size(reading->functions, index + 1);

    struct v8_function *function = v8_reading_function(reading, index);
    for (const struct v8_function *earlier = function - index; earlier < function; earlier++)
        if (earlier->shared == shared && !reading->heap.memory->failed) {
            *function = v8_function_copy(earlier);
            return function;
        }
    return v8_function_read(function, &reading->heap, reading->scripts, V8_KEY_THREAD(reading->key),
                            shared, index ? function - 1 : NULL)
               ? function
               : NULL;
}

/* A position outside its function would be shown as a line of that function. */
static bool is_plausible(const struct v8_reading *reading, struct v8_position position) {
    if (position.inlining >= reading->functions->len)
        return false;

    const struct v8_function *function = v8_reading_function(reading, position.inlining);
    return position.position < 0 || (function->known.first - HEAD_MAX <= position.position &&
                                     position.position <= function->known.last);
}

static struct code_line line_of(const struct v8_reading *reading, struct v8_position position) {
    if (!is_plausible(reading, position))
        return (struct code_line){position.offset};

    struct v8_place place =
        v8_script_place(v8_reading_function(reading, position.inlining)->script, position.position);
    return (struct code_line){position.offset, place.line, position.inlining, place.column};
}

bool v8_reading_set_owner(struct v8_reading *reading, uint64_t shared) {
    const struct v8_function *function = add_function(reading, shared);

    if (function)
        reading->code->owner = code_owner_copy(&function->known.owner);
    return function;
}

bool v8_reading_add_inlinee(struct v8_reading *reading, uint64_t shared, struct v8_position call) {
    struct code *code = reading->code;

    v8_require(&reading->heap, call.inlining <= code->n_inlinees);

    const struct v8_function *function = add_function(reading, shared);
    if (!function)
        return false;

    struct code_line site = line_of(reading, call);
    code->inlinees = g_renew(struct code_inlinee, code->inlinees, code->n_inlinees + 1);
    code->inlinees[code->n_inlinees++] = (struct code_inlinee){
        code_owner_copy(&function->known.owner), call.inlining, site.line, site.column};
    return true;
}

/* What comes before the first position is the function's entry. */
void v8_reading_set_lines(struct v8_reading *reading, const GArray *positions) {
    const struct v8_known_function *owner = &v8_reading_function(reading, 0)->known;
    struct code_line *lines = g_new(struct code_line, positions->len + 1);
    uint32_t last = 0;

    lines[0] = (struct code_line){.line = owner->owner.line, .column = owner->column};
    for (guint i = 0; i < positions->len; i++) {
        struct code_line next = line_of(reading, g_array_index(positions, struct v8_position, i));
        const struct code_line *latest = &lines[last];

        if (next.offset == latest->offset)
            lines[last] = next;
        else if (next.offset > latest->offset &&
                 (next.line != latest->line || next.column != latest->column ||
                  next.inlinee != latest->inlinee))
            lines[++last] = next;
    }
    reading->code->n_lines = positions->len ? last + 1 : 0;
    reading->code->lines = g_renew(struct code_line, lines, reading->code->n_lines);
}

void v8_reading_set_range(struct v8_reading *reading, uint64_t code) {
    const struct v8_heap *heap = &reading->heap;
    const struct v8_layout *layout = &heap->build->layout;

    reading->code->size = v8_field_u32(heap, code, layout->code_size);
    reading->code->start = v8_code_is_stream(layout) ? code - V8_TAG + layout->stream_start
                                                     : v8_field(heap, code, CODE_START);
}
