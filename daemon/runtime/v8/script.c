#include "daemon/runtime/v8/script.h"

#include "daemon/runtime/v8/isolate.h"

#define SCRIPT_LINE_OFFSET 24
#define SCRIPT_COLUMN_OFFSET 32

#define SOURCE_MAX (64U << 20)
#define LINES_MAX (1U << 20)
#define KEPT_BYTES (2U << 20) /* beside the newest */
#define KEPT_SCRIPTS 512
#define KEPT_FUNCTIONS 16384 /* of one script */
#define OVERHEAD 96
#define NEARBY_LINES 8U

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

static void index_text(void *context, const void *units, size_t width, size_t count) {
    struct indexer *indexer = context;
    struct v8_script *script = indexer->script;

    indexer->full |= script->line_starts->len >= LINES_MAX;
    if (indexer->full)
        return;

    bool has_only_newlines = width == 1 && !memchr(units, '\r', count);
    for (size_t i = 0; i < count; i++) {
        if (has_only_newlines) {
            const char *end = memchr((const char *)units + i, '\n', count - i);

            i = end ? (size_t)(end - (const char *)units) : count - 1;
        }

        uint16_t unit = v8_unit(units, width, i);
        if (unit == '\n' || unit == '\r' || unit == LINE_SEPARATOR || unit == PARAGRAPH_SEPARATOR)
            end_line(indexer, unit, script->indexed + (uint32_t)i);
    }
    script->indexed += (uint32_t)count;
}

static void free_function(void *data) {
    struct v8_known_function *function = data;

    code_owner_clear(&function->owner);
    g_free(function);
}

static void clear_script(void *data) {
    struct v8_script *script = data;

    g_free(script->name);
    g_array_unref(script->line_starts);
    g_hash_table_unref(script->functions);
}

void v8_script_unref(struct v8_script *script) {
    if (script)
        g_rc_box_release_full(script, clear_script);
}

static struct v8_script *index_script(const struct v8_heap *heap, uint64_t object, uint64_t source,
                                      struct v8_script *identity, uint32_t *root) {
    struct v8_script *script = g_rc_box_dup(sizeof(*identity), identity);
    uint64_t name = v8_field(heap, object, V8_SCRIPT_NAME);

    script->line_offset = v8_field_smi(heap, object, SCRIPT_LINE_OFFSET);
    script->column_offset = v8_field_smi(heap, object, SCRIPT_COLUMN_OFFSET);
    script->name = v8_string(heap, name);
    script->line_starts = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    g_array_set_size(script->line_starts, 1);
    v8_string_read(heap, source, SOURCE_MAX, index_text, &(struct indexer){script});
    script->functions = g_hash_table_new_full(NULL, NULL, NULL, free_function);
    script->bytes = OVERHEAD + sizeof(*script) + strlen(script->name) +
                    script->line_starts->len * sizeof(uint32_t);
    v8_charge(heap, script->bytes);

    /* If they have moved meanwhile, what was read may have been written over. */
    v8_require_live(heap, object, root, &script->slot);
    v8_as(heap, object, V8_SCRIPT);
    if (!v8_require(heap, v8_field(heap, object, V8_SCRIPT_SOURCE) == source &&
                              (uint32_t)v8_field_smi(heap, object, V8_SCRIPT_ID) == script->id &&
                              v8_field(heap, object, V8_SCRIPT_NAME) == name))
        g_clear_pointer(&script, v8_script_unref);
    return script;
}

void v8_scripts_trim(struct v8_scripts *scripts, size_t bytes) {
    while (scripts->bytes > bytes || scripts->recent.length >= KEPT_SCRIPTS) {
        struct v8_script *oldest = g_queue_pop_tail(&scripts->recent);

        scripts->bytes -= oldest->bytes;
        oldest->kept = false;
        v8_script_unref(oldest);
    }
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

    struct v8_script *script = index_script(heap, object, source, &identity, &scripts->root);
    if (!script)
        return NULL;
    v8_scripts_trim(scripts, KEPT_BYTES);
    g_queue_push_head(&scripts->recent, g_rc_box_acquire(script));
    scripts->bytes += script->bytes;
    script->kept = true;
    return script;
}

struct v8_known_function *v8_script_function(const struct v8_script *script, uint32_t literal_id) {
    return g_hash_table_lookup(script->functions, GUINT_TO_POINTER(literal_id));
}

void v8_scripts_keep(struct v8_scripts *scripts, struct v8_script *script, uint32_t literal_id,
                     const struct v8_known_function *function) {
    if (!script->kept || g_hash_table_size(script->functions) >= KEPT_FUNCTIONS ||
        v8_script_function(script, literal_id))
        return;

    struct v8_known_function *copy = g_memdup2(function, sizeof(*function));
    size_t bytes = OVERHEAD + sizeof(*copy) + strlen(copy->owner.name ?: "");

    copy->owner = code_owner_copy(&function->owner);
    g_hash_table_insert(script->functions, GUINT_TO_POINTER(literal_id), copy);
    script->bytes += bytes;
    scripts->bytes += bytes;
}

struct v8_place v8_script_place(struct v8_script *script, int64_t position) {
    const uint32_t *starts = (const uint32_t *)script->line_starts->data;
    size_t count = script->line_starts->len;
    size_t low = script->latest_line - MIN(script->latest_line, NEARBY_LINES);
    size_t high = MIN(script->latest_line + NEARBY_LINES, count);

    if (position < 0 || position > script->indexed)
        return (struct v8_place){0};
    if (position < starts[low] || (high < count && position >= starts[high])) {
        low = 0;
        high = count;
    }
    while (high - low > 1) {
        size_t middle = (low + high) / 2;

        if (starts[middle] <= position)
            low = middle;
        else
            high = middle;
    }

    script->latest_line = (uint32_t)low;

    int64_t line = (int64_t)low + 1 + script->line_offset;
    int64_t column = position - starts[low] + 1 + (low ? 0 : script->column_offset);
    return (struct v8_place){(uint32_t)MAX(line, 0), (uint32_t)MAX(column, 0)};
}
