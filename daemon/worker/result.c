/* The daemon's view of a result. Nothing in it is believed without a bounds check. */
#include "daemon/worker/result.h"

#include <errno.h>
#include <fcntl.h>
#include <zstd.h>

#include "daemon/runtime/dart/dart.h"
#include "daemon/unwind/table.h"
#include "daemon/worker/span.h"
#include "lib/base/cursor.h"

#define SPELT_MAX 4096

struct symbols {
    GBytes *mapping;
    struct cursor parts[RESULT_PARTS];
    GHashTable *spelt; /* names that have been asked for, since each takes a block to unpack */
};

static bool is_table(struct cursor part) {
    const struct unwind_table *table = cursor_bytes(&part, sizeof(*table));

    return table && cursor_bytes(&part, (uint64_t)table->n_rules * sizeof(struct unwind_rule)) &&
           cursor_bytes(&part, ((uint64_t)table->n_pages + 1 + table->n_rows) * sizeof(uint32_t));
}

static bool take_parts(GBytes *mapping, struct result *result, struct cursor *parts) {
    size_t size;
    const uint8_t *data = g_bytes_get_data(mapping, &size);

    if (size < sizeof(*result) || size > RESULT_SIZE_MAX)
        return false;
    memcpy(result, data + size - sizeof(*result), sizeof(*result));
    for (size_t i = 0; i < RESULT_PARTS; i++) {
        struct cursor whole = cursor_over(data, size);

        cursor_seek(&whole, result->parts[i].offset);
        parts[i] = cursor_slice(&whole, result->parts[i].size);
        if (whole.failed || result->parts[i].offset % RESULT_ALIGNMENT)
            return false;
    }
    return result->build_id.size <= BINARY_BUILD_ID_MAX && is_table(parts[RESULT_UNWIND]) &&
           parts[RESULT_SEGMENTS].size <= RESULT_SEGMENTS_MAX * sizeof(struct result_segment);
}

int result_read(int memfd, struct binary **binary) {
    if (fcntl(memfd, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0)
        return -errno;
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(memfd, FALSE, NULL);
    if (!file)
        return -ENOMEM;

    g_autoptr(GBytes) mapping = g_mapped_file_get_bytes(file);
    g_autofree struct symbols *symbols = g_new0(struct symbols, 1);
    struct result result;
    if (!take_parts(mapping, &result, symbols->parts))
        return -ECHILD;

    symbols->spelt = g_hash_table_new_full(NULL, NULL, NULL, g_free);

    struct binary *made = g_new0(struct binary, 1);
    struct cursor segments = symbols->parts[RESULT_SEGMENTS];
    made->build_id_size = result.build_id.size;
    memcpy(made->build_id, result.build_id.bytes, made->build_id_size);
    made->unwind = g_bytes_new_from_bytes(mapping, result.parts[RESULT_UNWIND].offset,
                                          result.parts[RESULT_UNWIND].size);
    made->unwind_base = result.code_address;
    made->dart_from = result.dart_from;
    made->segments = g_array_new(FALSE, FALSE, sizeof(struct result_segment));
    g_array_append_vals(made->segments, segments.data,
                        segments.size / sizeof(struct result_segment));
    made->runtime = result.runtime < n_runtimes ? runtimes[result.runtime] : NULL;
    made->allocators = result.allocators;
    made->runtime_facts = result.runtime_facts;
    made->gc_probes = result.gc_probes;
    made->gc_probes.count = MIN(result.gc_probes.count, GC_PROBES_MAX);
    memcpy(made->runtime_version, result.runtime_version, sizeof(made->runtime_version) - 1);
    symbols->mapping = g_steal_pointer(&mapping);
    made->symbols = g_steal_pointer(&symbols);
    *binary = made;
    return 0;
}

void binary_free(struct binary *binary) {
    if (!binary)
        return;
    g_bytes_unref(binary->unwind);
    g_array_unref(binary->segments);
    g_bytes_unref(binary->symbols->mapping);
    g_hash_table_unref(binary->symbols->spelt);
    g_free(binary->symbols);
    g_free(binary);
}

size_t binary_cost(const struct binary *binary) {
    return sizeof(*binary) + sizeof(struct symbols) + g_bytes_get_size(binary->symbols->mapping);
}

bool binary_address_of(const struct binary *binary, uint64_t file_offset, uint64_t size,
                       uint64_t *address) {
    uint64_t most = 0;

    /* Segments can share a page of the file, so the one that fills most of the mapping wins. */
    for (size_t i = 0; i < binary->segments->len; i++) {
        const struct result_segment *segment =
            &g_array_index(binary->segments, struct result_segment, i);
        uint64_t start = MAX(file_offset, segment->offset);
        uint64_t end = MIN(file_offset + size, segment->offset + segment->size);

        if (start < end && end - start > most) {
            most = end - start;
            *address = segment->address - segment->offset + file_offset;
        }
    }
    return most > 0;
}

static struct cursor find_block(const struct symbols *symbols, uint32_t number) {
    struct cursor ends = symbols->parts[RESULT_BLOCKS];
    struct cursor names = symbols->parts[RESULT_NAMES];

    if (number > 0) {
        cursor_seek(&ends, (number - 1) * sizeof(uint32_t));
        cursor_seek(&names, cursor_u32(&ends));
    }
    return cursor_slice(&names, cursor_u32(&ends) - names.offset);
}

static char *spell(const struct symbols *symbols, uint32_t name) {
    struct cursor packed = find_block(symbols, (name & ~NAME_PLT) >> NAME_OFFSET_BITS);
    char block[NAME_BLOCK_MAX];
    static ZSTD_DCtx *context;

    context = context ?: ZSTD_createDCtx();

    size_t size = ZSTD_decompressDCtx(context, block, sizeof(block), packed.data, packed.size);
    struct cursor names = cursor_over(block, ZSTD_isError(size) ? 0 : size);

    cursor_seek(&names, name % NAME_BLOCK_FULL);
    const char *text = cursor_string(&names);
    return *text ? g_strconcat(text, name & NAME_PLT ? "@plt" : "", NULL) : NULL;
}

enum profile_tier binary_tier(const struct binary *binary, uint64_t address, const char *symbol) {
    /* Dart generates no code for regular expressions: its VM interprets them. */
    if (symbol && g_str_has_prefix(symbol, "dart::IrregexpInterpreter::"))
        return PROFILE_TIER_REGEXP;
    if (!binary->dart_from || address < binary->dart_from)
        return PROFILE_TIER_NATIVE;
    return symbol && (g_str_has_prefix(symbol, DART_STUB_PREFIX) ||
                      g_str_has_prefix(symbol, "assert type is "))
               ? PROFILE_TIER_STUB
               : PROFILE_TIER_OPTIMIZED;
}

const char *binary_symbol(struct binary *binary, uint64_t address) {
    struct symbols *symbols = binary->symbols;
    struct cursor part = symbols->parts[RESULT_SYMBOLS];
    const struct span *spans = (const void *)part.data;
    uint64_t offset = address - binary->unwind_base;
    size_t below = span_search(spans, part.size / sizeof(*spans), sizeof(*spans), offset);

    if (!below || offset >= span_end(&spans[below - 1]))
        return NULL;

    void *name = GUINT_TO_POINTER(spans[below - 1].value);
    char *text = g_hash_table_lookup(symbols->spelt, name);
    if (!text) {
        if (g_hash_table_size(symbols->spelt) == SPELT_MAX)
            g_hash_table_remove_all(symbols->spelt);
        text = spell(symbols, spans[below - 1].value);
        g_hash_table_insert(symbols->spelt, name, text);
    }
    return text;
}
