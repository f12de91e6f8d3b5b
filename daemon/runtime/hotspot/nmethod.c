/*
 * Compiled methods. An nmethod has a PcDesc for each safepoint and call, which points to a chain of
 * scopes from the innermost inlined method outwards. A scope names its method by an index.
 */
#include "daemon/runtime/hotspot/flow.h"
#include "daemon/runtime/hotspot/known.h"
#include "lib/profile/vocabulary.h"

#define TABLE_MAX (4 << 20)
#define CODE_MAX (2 << 20)
#define CODE_BYTE_COST 32
#define SCOPE_COST 128 /* decoding one is about as much work as copying this many bytes */
#define INLINING_MAX 255
#define NO_SCOPE 0
#define NORMAL_ENTRY (-1) /* where an OSR method has the index of its loop */
#define LEVEL_C2 4

struct decoder {
    const struct hotspot_vm *vm;
    struct memory *memory;
    struct cursor scopes, metadata;
    struct hotspot_referred *methods;
    GHashTable *known; /* the number of an inlinee, by struct call */
    GArray *inlinees;
    GArray *marks; /* a struct code_line for each PcDesc */
    GArray *lines;
};

struct call {
    uint64_t method;
    uint32_t parent;
    uint32_t line;
};

static guint hash_call(const void *data) {
    const struct call *call = data;

    return (guint)hotspot_mix(call->method, (uint64_t)call->parent << 32 | call->line);
}

static gboolean equal_calls(const void *a, const void *b) {
    return memcmp(a, b, sizeof(struct call)) == 0;
}

/* 0 if there are too many. */
static uint32_t find_inlinee(struct decoder *decoder, struct call call,
                             const struct hotspot_described *method) {
    uint32_t number = GPOINTER_TO_UINT(g_hash_table_lookup(decoder->known, &call));

    if (number || decoder->inlinees->len == UINT16_MAX)
        return number;

    struct code_inlinee inlinee = {code_owner_copy(&method->owner), call.parent, call.line};
    number = g_array_append_val(decoder->inlinees, inlinee)->len;
    g_hash_table_insert(decoder->known, g_memdup2(&call, sizeof(call)), GUINT_TO_POINTER(number));
    return number;
}

/* Sets the inlinee and the line of `place` to those of the scope at `offset`. */
static bool decode_scope(struct decoder *decoder, uint32_t offset, int depth,
                         struct code_line *place) {
    memory_spend(decoder->memory, SCOPE_COST);
    cursor_seek(&decoder->scopes, offset);
    uint32_t caller = hotspot_stream_uint(&decoder->scopes, decoder->vm->version);
    uint32_t index = hotspot_stream_uint(&decoder->scopes, decoder->vm->version);
    int64_t bytecode = hotspot_stream_uint(&decoder->scopes, decoder->vm->version);

    cursor_seek(&decoder->metadata, (index - UINT64_C(1)) * sizeof(uint64_t));
    uint64_t address = cursor_u64(&decoder->metadata);
    const struct hotspot_described *method =
        address ? hotspot_referred_find(decoder->methods, address) : NULL;
    if (!method || decoder->scopes.failed || decoder->memory->failed || depth == INLINING_MAX)
        return false;

    if (caller != NO_SCOPE) {
        if (!decode_scope(decoder, caller, depth + 1, place))
            return false;
        place->inlinee =
            find_inlinee(decoder, (struct call){address, place->inlinee, place->line}, method);
        if (!place->inlinee)
            return false;
    }
    place->line = hotspot_line_at(method, bytecode + NORMAL_ENTRY);
    return true;
}

/* Takes those above `start` and up to `size`. */
static bool decode_pcs(struct decoder *decoder, struct cursor pcs, uint32_t start, uint32_t size) {
    const struct hotspot_vm *vm = decoder->vm;

    while (cursor_left(&pcs) >= vm->pc_size) {
        struct cursor pc = cursor_slice(&pcs, vm->pc_size);

        cursor_seek(&pc, vm->pc_offset);
        struct code_line mark = {cursor_u32(&pc)};
        cursor_seek(&pc, vm->pc_scope);
        uint32_t scope = cursor_u32(&pc);
        if (scope == NO_SCOPE || mark.offset <= start || mark.offset > size)
            continue;
        if (!decode_scope(decoder, scope, 0, &mark))
            return false;
        g_array_append_val(decoder->marks, mark);
        start = mark.offset;
    }
    return true;
}

/* Each safepoint has a map of its pointers. More marks than that mean DebugNonSafepoints. */
static bool marks_everything(struct decoder *decoder, const struct hotspot_header *header) {
    const struct hotspot_vm *vm = decoder->vm;
    uint64_t maps = hotspot_get(header, vm->oop_maps);

    return decoder->marks->len >
           (maps ? memory_uint(decoder->memory, maps + vm->oop_map_count, sizeof(uint32_t)) : 0);
}

/* 0 unless the method has just one. */
static uint32_t only_line(const struct hotspot_described *method) {
    const struct code_line *lines = (const void *)method->lines->data;

    for (guint i = 1; i < method->lines->len; i++)
        if (lines[i].line != lines[0].line)
            return 0;
    return hotspot_line_at(method, 0);
}

static void place_marks(struct decoder *decoder, const struct hotspot_header *header,
                        const struct code *code, uint32_t start, uint32_t last_line) {
    if (code->partial || marks_everything(decoder, header)) {
        /* Then each stands at the end of what it describes: the code since the one before it. */
        for (guint i = 0; i < decoder->marks->len; i++) {
            struct code_line line = g_array_index(decoder->marks, struct code_line, i);
            uint32_t end = line.offset;

            line.offset = start;
            hotspot_add_line(decoder->lines, line);
            start = end;
        }
        hotspot_add_line(decoder->lines, (struct code_line){start, last_line});
        return;
    }

    memory_spend(decoder->memory, (uint64_t)code->size * CODE_BYTE_COST);
    g_autofree void *bytes = memory_copy(decoder->memory, code->start, code->size);
    if (bytes)
        hotspot_spread_marks(bytes, start, code->size, decoder->marks, last_line, decoder->lines);
}

/* Returns the bytes (g_free) that `table` is over. */
static void *copy_table(struct memory *memory, const struct hotspot_header *header, uint64_t base,
                        struct hotspot_field from, struct hotspot_field to, struct cursor *table) {
    uint64_t start = hotspot_get_address(header, from, base);
    uint64_t size = hotspot_get_address(header, to, base) - start;

    memory->failed |= size > TABLE_MAX;

    void *bytes = memory_copy(memory, start, size);
    *table = cursor_over(bytes, bytes ? size : 0);
    return bytes;
}

static bool decode_tables(struct decoder *decoder, uint64_t address,
                          const struct hotspot_header *header, const struct code *code,
                          uint32_t last_line) {
    const struct hotspot_vm *vm = decoder->vm;
    struct memory *memory = decoder->memory;
    uint64_t immutable =
        vm->immutable.size ? (uint64_t)hotspot_get(header, vm->immutable) : address;
    uint64_t mutable = vm->mutable.size ? (uint64_t)hotspot_get(header, vm->mutable) : address;
    struct cursor pcs;
    g_autoptr(GPtrArray) copies = g_ptr_array_new_with_free_func(g_free);

    g_ptr_array_add(copies, copy_table(memory, header, immutable, vm->pcs, vm->pcs_end, &pcs));
    g_ptr_array_add(copies, copy_table(memory, header, immutable, vm->scopes, vm->scopes_end,
                                       &decoder->scopes));
    g_ptr_array_add(copies, copy_table(memory, header, mutable, vm->metadata, vm->metadata_end,
                                       &decoder->metadata));

    /* The prologue has the first line. */
    uint32_t start = MAX(hotspot_get(header, vm->layout.frame_complete), 1);
    g_array_append_val(decoder->lines, ((struct code_line){.line = code->owner.line}));
    if (!decode_pcs(decoder, pcs, start, code->size))
        return false;
    place_marks(decoder, header, code, start, last_line);
    return true;
}

static bool decode(struct hotspot_referred *methods, const struct hotspot_header *header,
                   struct code *code) {
    const struct hotspot_vm *vm = methods->vm;
    struct memory *memory = methods->memory;
    struct hotspot_witness self = methods->referrer;
    g_autoptr(GHashTable) known = g_hash_table_new_full(hash_call, equal_calls, g_free, NULL);
    g_autoptr(GArray) inlinees = g_array_new(FALSE, FALSE, sizeof(struct code_inlinee));
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(struct code_line));
    g_autoptr(GArray) marks = g_array_new(FALSE, FALSE, sizeof(struct code_line));
    struct decoder decoder = {vm,
                              memory,
                              .methods = methods,
                              .known = known,
                              .inlinees = inlinees,
                              .marks = marks,
                              .lines = lines};
    const struct hotspot_described *method = hotspot_referred_find(methods, self.method);

    if (!method)
        return false;
    code->owner = code_owner_copy(&method->owner);

    bool decoded = code->tier == PROFILE_TIER_STUB ||
                   decode_tables(&decoder, self.blob, header, code, only_line(method));
    if (code->tier != PROFILE_TIER_STUB && !code->partial)
        hotspot_add_remarks(vm, memory, self.method, 0, code);
    code->n_inlinees = inlinees->len;
    code->inlinees = g_memdup2(inlinees->data, inlinees->len * sizeof(*code->inlinees));
    code->n_lines = lines->len;
    code->lines = g_memdup2(lines->data, lines->len * sizeof(*code->lines));
    return decoded && !memory->failed;
}

static bool read_header(const struct hotspot_vm *vm, struct memory *memory,
                        const struct runtime_note *note, struct hotspot_header *header) {
    return hotspot_read_blob(vm, memory, note->pointer, header) &&
           hotspot_get(header, vm->layout.header_size) == vm->layout.nmethod_size &&
           (uint32_t)hotspot_get(header, vm->layout.compile_id) == note->key[1];
}

bool hotspot_still_has(void *own, struct memory *memory, const struct runtime_note *note,
                       uint64_t start) {
    struct hotspot_header header;

    /* Nothing else has a size, and an nmethod does not move. */
    return HOTSPOT_KIND(note->detail) == HOTSPOT_COMPILED &&
           read_header(own, memory, note, &header);
}

struct code *hotspot_read_compiled(struct hotspot_vm *vm, struct memory *memory,
                                   const struct runtime_note *note) {
    struct hotspot_header header;

    if (!read_header(vm, memory, note, &header))
        return NULL;

    struct code *code = code_new();
    int64_t level = hotspot_get(&header, vm->level);
    code->tier = level == LEVEL_C2 ? PROFILE_TIER_OPTIMIZED
                 : level > 0       ? PROFILE_TIER_BASELINE
                                   : PROFILE_TIER_STUB;
    code->variant = hotspot_intern(level == LEVEL_C2 ? "C2" : level > 0 ? "C1" : "Native wrapper");
    /* Most methods are only ever callers, and following their branches is most of the work. */
    code->partial = code->tier != PROFILE_TIER_STUB && !(note->detail & HOTSPOT_MARK_INNERMOST);
    code->osr = hotspot_get(&header, vm->entry_bci) != NORMAL_ENTRY;
    code->start = hotspot_get_address(&header, vm->layout.code, note->pointer);
    code->size =
        MIN(hotspot_get_address(&header, vm->code_end, note->pointer) - code->start, CODE_MAX);

    struct hotspot_referred methods =
        hotspot_referred_by(vm, memory, hotspot_witness_of(vm, note->pointer, &header));
    bool decoded = decode(&methods, &header, code);
    if (!hotspot_referred_end(&methods) || !decoded)
        g_clear_pointer(&code, code_unref);
    return code;
}
