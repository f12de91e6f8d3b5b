#include "daemon/runtime/v8/reading.h"

/* A function starts at its parameters, after its keywords and name. */
#define HEAD_MAX INT64_C(256)

static const struct v8_function *add_function(struct v8_reading *reading, uint64_t shared) {
    g_array_set_size(reading->functions, reading->functions->len + 1);

    struct v8_function *function = v8_reading_function(reading, reading->functions->len - 1);
    return v8_function_read(function, &reading->heap, reading->scripts, V8_KEY_THREAD(reading->key),
                            shared)
               ? function
               : NULL;
}

/* The tables of code that has died may be other code's by now. */
static bool is_plausible(const struct v8_reading *reading, struct v8_position position) {
    if (position.inlining >= reading->functions->len)
        return false;

    const struct v8_function *function = v8_reading_function(reading, position.inlining);
    return position.position < 0 ||
           (function->first - HEAD_MAX <= position.position && position.position <= function->last);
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
        reading->code->owner = v8_function_owner(function, &reading->heap);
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
        v8_function_owner(function, &reading->heap), call.inlining, site.line, site.column};
    return true;
}

/* What comes before the first position is the function's entry. */
void v8_reading_set_lines(struct v8_reading *reading, const GArray *positions) {
    struct v8_place start = v8_reading_function(reading, 0)->start;
    struct code_line *lines = g_new(struct code_line, positions->len + 1);
    uint32_t last = 0;

    lines[0] = (struct code_line){.line = start.line, .column = start.column};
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
