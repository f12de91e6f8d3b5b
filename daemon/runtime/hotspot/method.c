#include "daemon/runtime/hotspot/method.h"

#include "daemon/codemap/describe.h"
#include "daemon/runtime/hotspot/names.h"
#include "lib/base/order.h"
#include "lib/profile/vocabulary.h"

#define HAS_LINE_TABLE 1
#define LINE_TABLE_MAX (256 << 10)
#define LINES_END 0
#define LINES_ESCAPE 0xff
#define LINES_LINE_BITS 3

/* UNSIGNED5: a byte from STREAM_HIGH up has another after it. */
#define STREAM_BYTES_MAX 5
#define STREAM_HIGH 192
#define STREAM_DIGIT_BITS 6

uint32_t hotspot_stream_uint(struct cursor *stream, uint32_t version) {
    /* After 17, no byte is zero. */
    uint32_t excluded = version > 17;
    uint32_t sum = 0;

    for (int i = 0; i < STREAM_BYTES_MAX; i++) {
        uint8_t byte = cursor_u8(stream);

        stream->failed |= byte < excluded;
        sum += (byte - excluded) << (STREAM_DIGIT_BITS * i);
        if (byte < STREAM_HIGH)
            break;
    }
    return stream->failed ? 0 : sum;
}

/* The sign is the lowest bit. Sums wrap, so the result need not be signed. */
static uint32_t stream_difference(struct cursor *stream, uint32_t version) {
    uint32_t coded = hotspot_stream_uint(stream, version);

    return coded >> 1 ^ -(coded & 1);
}

#define HELD_BYTE_COST 4

static int compare_lines(const void *a, const void *b) {
    const struct code_line *first = a, *second = b;

    return ascending(first->offset, second->offset);
}

GArray *hotspot_decode_lines(struct cursor *stream, uint32_t version) {
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(struct code_line));
    struct code_line line = {0};

    for (uint8_t byte; (byte = cursor_u8(stream)) != LINES_END;) {
        if (byte == LINES_ESCAPE) {
            line.offset += stream_difference(stream, version);
            line.line += stream_difference(stream, version);
        } else {
            line.offset += byte >> LINES_LINE_BITS;
            line.line += byte & ((1 << LINES_LINE_BITS) - 1);
        }
        g_array_append_val(lines, line);
    }
    g_array_sort(lines, compare_lines);
    return stream->failed ? NULL : g_steal_pointer(&lines);
}

/* The table follows the bytecode. Only its last byte says where it ends. */
static GArray *read_lines(const struct hotspot_vm *vm, struct memory *memory,
                          const struct hotspot_method *method,
                          const struct hotspot_header *header) {
    uint64_t start = vm->layout.const_method_size + method->code_size;
    uint64_t size = MIN(method->size * sizeof(uint64_t) - start, LINE_TABLE_MAX);

    if (!(header->bytes[vm->const_flags] & HAS_LINE_TABLE))
        return g_array_new(FALSE, FALSE, sizeof(struct code_line));

    /* Each byte may become a line, and one nmethod holds those of all its methods. */
    memory_spend(memory, size * sizeof(struct code_line) * HELD_BYTE_COST);
    g_autofree void *bytes = memory_copy(memory, method->const_method + start, size);
    struct cursor stream = cursor_over(bytes, bytes ? size : 0);
    return hotspot_decode_lines(&stream, vm->version);
}

/* NULL unless it is text. */
static char *read_symbol(const struct hotspot_vm *vm, struct memory *memory, uint64_t symbol) {
    uint64_t length = memory_uint(memory, symbol + vm->symbol_length, sizeof(uint16_t));
    g_autofree char *text = memory_copy(memory, symbol + vm->symbol_body, length);

    return text && strlen(text) == length ? g_steal_pointer(&text) : NULL;
}

static char *read_script(const struct hotspot_vm *vm, struct memory *memory, uint64_t pool,
                         const char *class) {
    uint16_t index = memory_uint(memory, pool + vm->pool_source_file, sizeof(index));
    g_autofree char *file =
        index ? read_symbol(vm, memory, hotspot_pool_entry(memory, &vm->layout, pool, index))
              : NULL;

    return file ? hotspot_source_path(class, file) : NULL;
}

struct hotspot_described *hotspot_describe(const struct hotspot_vm *vm, struct memory *memory,
                                           uint64_t address, uint64_t *identity) {
    struct hotspot_header header = {0};
    struct hotspot_method method;

    if (!hotspot_find_method(memory, &vm->layout, address, &header, &method))
        return NULL;

    g_autofree char *class = read_symbol(vm, memory, method.class_name);
    g_autofree char *name = read_symbol(vm, memory, method.name);
    g_autofree char *descriptor = read_symbol(vm, memory, method.signature);
    if (!class || !name || !descriptor)
        return NULL;

    g_autofree char *full_name = hotspot_method_name(class, name, descriptor);
    g_autofree char *script = read_script(vm, memory, method.pool, class);
    g_autoptr(GArray) lines = read_lines(vm, memory, &method, &header);
    /* Last, so that it vouches for what was read before. */
    if (identity)
        *identity = hotspot_identity(memory, &vm->layout, &method);
    if (!full_name || !lines || memory->failed)
        return NULL;

    struct hotspot_described *described = g_rc_box_new(struct hotspot_described);
    described->owner =
        (struct code_owner){hotspot_intern(full_name), hotspot_intern(script),
                            lines->len ? g_array_index(lines, struct code_line, 0).line : 0};
    described->lines = g_steal_pointer(&lines);
    return described;
}

static void clear_described(void *data) {
    struct hotspot_described *described = data;

    code_owner_clear(&described->owner);
    g_array_unref(described->lines);
}

void hotspot_described_unref(void *described) {
    if (described)
        g_rc_box_release_full(described, clear_described);
}

uint32_t hotspot_line_at(const struct hotspot_described *described, int64_t index) {
    struct code table = {.lines = (void *)described->lines->data, .n_lines = described->lines->len};

    return describe_at(&table, MAX(index, 0)).line;
}

struct code *hotspot_read_interpreted(const struct hotspot_vm *vm, struct memory *memory,
                                      const struct runtime_note *note) {
    uint64_t identity = 0;
    struct hotspot_described *described = hotspot_describe(vm, memory, note->pointer, &identity);
    struct code *code = described && identity == note->key[1] ? code_new() : NULL;

    if (code) {
        code->owner = code_owner_copy(&described->owner);
        code->tier = PROFILE_TIER_INTERPRETED;
        code->variant = hotspot_intern("Interpreter");
        code->n_lines = described->lines->len;
        code->lines = g_memdup2(described->lines->data, code->n_lines * sizeof(*code->lines));
        hotspot_add_remarks(vm, memory, note->pointer, note->key[0] >> HOTSPOT_KEY_STATE_SHIFT,
                            code);
    }
    hotspot_described_unref(described);
    return code;
}
