#include "daemon/runtime/v8/script.h"

#define SCRIPT_NAME 16
#define SCRIPT_LINE_OFFSET 24
#define SCRIPT_COLUMN_OFFSET 32

#define SOURCE_MAX (64U << 20)
#define LINES_MAX (1U << 20)
#define KEPT_BYTES (2U << 20) /* beside the newest */
#define KEPT_SCRIPTS 512

#define LINE_SEPARATOR 0x2028
#define PARAGRAPH_SEPARATOR 0x2029

struct indexer {
    struct v8_script *script;
    uint32_t after_return; /* the position after the last carriage return */
    bool full;
};

static void end_line(struct indexer *indexer, uint16_t unit, uint32_t position) {
    GArray *starts = indexer->script->line_starts;
    uint32_t next = position + 1;

    if (unit == '\n' && position && position == indexer->after_return)
        g_array_index(starts, uint32_t, starts->len - 1) = next;
    else
        g_array_append_val(starts, next);
    if (unit == '\r')
        indexer->after_return = next;
}

static void index_text(void *context, const uint16_t *units, size_t count) {
    struct indexer *indexer = context;
    struct v8_script *script = indexer->script;

    indexer->full |= script->line_starts->len >= LINES_MAX;
    if (indexer->full)
        return;
    for (size_t i = 0; i < count; i++) {
        uint16_t unit = units[i];

        if (G_LIKELY(unit > '\r' && unit < LINE_SEPARATOR))
            continue;
        if (unit == '\n' || unit == '\r' || unit == LINE_SEPARATOR || unit == PARAGRAPH_SEPARATOR)
            end_line(indexer, unit, script->indexed + (uint32_t)i);
    }
    script->indexed += (uint32_t)count;
}

static void clear_script(void *data) {
    struct v8_script *script = data;

    g_free(script->name);
    g_array_unref(script->line_starts);
}

void v8_script_unref(struct v8_script *script) {
    if (script)
        g_rc_box_release_full(script, clear_script);
}

static struct v8_script *index_script(const struct v8_heap *heap, uint64_t object, uint64_t source,
                                      struct v8_script *identity) {
    struct v8_script *script = g_rc_box_dup(sizeof(*identity), identity);
    uint64_t name = v8_field(heap, object, SCRIPT_NAME);

    script->line_offset = v8_field_smi(heap, object, SCRIPT_LINE_OFFSET);
    script->column_offset = v8_field_smi(heap, object, SCRIPT_COLUMN_OFFSET);
    script->name = v8_string(heap, name);
    script->line_starts = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    g_array_set_size(script->line_starts, 1);
    v8_string_read(heap, source, SOURCE_MAX, index_text, &(struct indexer){script});
    v8_charge(heap, script->line_starts->len * sizeof(uint32_t));

    /* If they have moved meanwhile, what was read may have been written over. */
    v8_as(heap, object, V8_SCRIPT);
    if (!v8_require(heap, v8_field(heap, object, V8_SCRIPT_SOURCE) == source &&
                              v8_field(heap, object, SCRIPT_NAME) == name))
        g_clear_pointer(&script, v8_script_unref);
    return script;
}

static size_t cost_of(const struct v8_script *script) {
    return sizeof(*script) + strlen(script->name) + script->line_starts->len * sizeof(uint32_t);
}

static void drop_oldest(struct v8_scripts *scripts) {
    struct v8_script *oldest = g_queue_pop_tail(&scripts->recent);

    scripts->bytes -= cost_of(oldest);
    v8_script_unref(oldest);
}

void v8_scripts_clear(struct v8_scripts *scripts) {
    while (scripts->recent.length)
        drop_oldest(scripts);
}

static int compare_scripts(const void *a, const void *b) {
    const struct v8_script *one = a, *other = b;

    return one->id != other->id || one->size != other->size || one->thread != other->thread;
}

struct v8_script *v8_scripts_get(struct v8_scripts *scripts, const struct v8_heap *heap,
                                 uint32_t thread, uint64_t object) {
    uint64_t source = v8_field(heap, object, V8_SCRIPT_SOURCE);
    struct v8_script identity = {thread, (uint32_t)v8_field_smi(heap, object, V8_SCRIPT_ID),
                                 v8_field_u32(heap, source, V8_STRING_LENGTH)};

    if (heap->memory->failed)
        return NULL;

    GList *link = g_queue_find_custom(&scripts->recent, &identity, compare_scripts);
    if (link) {
        g_queue_unlink(&scripts->recent, link);
        g_queue_push_head_link(&scripts->recent, link);
        return g_rc_box_acquire(link->data);
    }

    struct v8_script *script = index_script(heap, object, source, &identity);
    if (!script)
        return NULL;
    while (scripts->bytes > KEPT_BYTES || scripts->recent.length >= KEPT_SCRIPTS)
        drop_oldest(scripts);
    g_queue_push_head(&scripts->recent, g_rc_box_acquire(script));
    scripts->bytes += cost_of(script);
    return script;
}

struct v8_place v8_script_place(const struct v8_script *script, int64_t position) {
    const uint32_t *starts = (const uint32_t *)script->line_starts->data;
    size_t low = 0;
    size_t high = script->line_starts->len;

    if (position < 0 || position > script->indexed)
        return (struct v8_place){0};
    while (high - low > 1) {
        size_t middle = (low + high) / 2;

        if (starts[middle] <= position)
            low = middle;
        else
            high = middle;
    }

    int64_t line = (int64_t)low + 1 + script->line_offset;
    int64_t column = position - starts[low] + 1 + (low ? 0 : script->column_offset);
    return (struct v8_place){(uint32_t)MAX(line, 0), (uint32_t)MAX(column, 0)};
}
