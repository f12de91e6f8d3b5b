/* Makes a struct code of what one of the collector's notes points to. The heap is hostile. */
#include "daemon/runtime/jsc/inlining.h"
#include "daemon/runtime/jsc/jsc.h"
#include "daemon/runtime/jsc/layout.h"
#include "daemon/runtime/jsc/owner.h"
#include "daemon/runtime/jsc/roots.h"

#define LISTED_BLOCKS_MAX 65536

struct jsc_reader {
    struct jsc_layout layout;
    uint64_t blocks;
    struct jsc_bun *bun;
    struct jsc_tables tables[JSC_KINDS];
};

static bool locate(struct jsc_reader *reader, struct memory *memory, struct jsc_block *block) {
    block->code = jsc_field(memory, block->address, reader->layout.block_code);
    return jsc_locate(memory, block);
}

static bool read_compiled(struct jsc_reader *reader, struct memory *memory, struct jsc_block *block,
                          const struct runtime_note *note, struct code *code) {
    enum jsc_kind kind = (uint8_t)note->key[1];
    struct jsc_inlining inlining = {
        memory, &reader->layout, reader->bun, &reader->tables[kind], block, code};

    if (!locate(reader, memory, block) || block->tier != kind)
        return false;
    code->compilation = block->digest;
    code->start = block->range.start;
    code->size = (uint32_t)block->range.size;
    if (note->detail)
        jsc_read_call(&inlining, note->detail - 1, note->offset);
    else if (kind >= JSC_DFG)
        jsc_read_addresses(&inlining);
    return true;
}

/* The owner comes last, since reading it confirms that the block has stayed the same. */
static bool read_function(struct jsc_reader *reader, struct memory *memory,
                          const struct runtime_note *note, struct code *code) {
    struct jsc_block block = {note->pointer};
    bool is_top_level;

    if (!jsc_identify(memory, &reader->layout, &block) || block.digest != note->key[0] ||
        ((uint8_t)note->key[1] != JSC_LLINT &&
         !read_compiled(reader, memory, &block, note, code)) ||
        !jsc_read_owner(memory, &reader->layout, reader->bun, &block, &code->owner, &is_top_level))
        return false;
    if (is_top_level)
        code->scope = g_ref_string_acquire(code->owner.script);
    return !memory->failed;
}

static struct code *read_note(void *own, struct memory *memory, const struct runtime_note *note) {
    enum jsc_kind kind = (uint8_t)note->key[1];

    if (kind >= JSC_KINDS)
        return NULL;

    struct code *code = code_new();
    jsc_set_tier(code, kind);
    if (kind == JSC_STUB || kind == JSC_REGEXP) {
        const char *name = kind == JSC_STUB ? "(thunk or inline cache)" : "(regular expression)";

        code->owner.name = code_string(name, strlen(name));
        code->vague = true;
    } else if (!read_function(own, memory, note, code)) {
        g_clear_pointer(&code, code_unref);
    }
    return code;
}

static size_t list_compiled(void *own, struct memory *memory, struct runtime_note *notes,
                            size_t limit) {
    struct jsc_reader *reader = own;
    g_autoptr(GArray) blocks =
        jsc_set_members(memory, jsc_field(memory, reader->blocks, 0), LISTED_BLOCKS_MAX);
    size_t count = 0;

    for (guint i = 0; i < blocks->len && count < limit; i++) {
        struct jsc_block block = {g_array_index(blocks, uint64_t, i)};

        if (locate(reader, memory, &block) && block.tier != JSC_LLINT &&
            jsc_identify(memory, &reader->layout, &block)) {
            notes[count] = (struct runtime_note){.pointer = block.address};
            jsc_set_key(&notes[count++], block.digest, block.tier);
        }
    }
    return count;
}

static int open_reader(const struct runtime_facts *facts, uint64_t bias, struct memory *memory,
                       struct runtime_layout *layout, void **own, const char **problem) {
    struct jsc_reader reader = {0};
    struct jsc_heap heap = {memory};
    struct jsc_facts found;

    memcpy(&found, facts, sizeof(found));
    int result = jsc_find_roots(&found, bias, &heap, &reader.layout, &reader.blocks, problem)
                     ?: jsc_find_layout(&heap, reader.blocks, &reader.layout, problem);
    if (result < 0)
        return result;
    memcpy(layout, &reader.layout, sizeof(reader.layout));
    reader.bun = found.is_bun ? g_new0(struct jsc_bun, 1) : NULL;
    *own = g_memdup2(&reader, sizeof(reader));
    return 0;
}

static bool interprets(const struct runtime_layout *layout, uint64_t address) {
    struct jsc_layout own;

    memcpy(&own, layout, sizeof(own));
    return jsc_in(own.interpreter, address);
}

static void free_reader(void *own) {
    struct jsc_reader *reader = own;

    jsc_bun_free(reader->bun);
    g_free(reader);
}

const struct runtime_reader jsc_reader = {
    RUNTIME_JSC,          jsc_survey, open_reader, read_note, free_reader, .interprets = interprets,
    .list = list_compiled};
