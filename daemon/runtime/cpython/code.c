/* Reads a code object, which may have been freed: only its fingerprint says that it is the one. */
#include "daemon/codemap/event.h"
#include "daemon/runtime/cpython/cpython.h"
#include "lib/profile/model.h"

#define CONTENTS_MAX (4U << 20) /* bytes */
#define ESCAPED_BYTES 0xdc80    /* the first surrogate that stands for a byte of a file's name */
#define REPLACEMENT 0xfffd

/* A copy of what a str or a bytes object holds. */
struct contents {
    uint8_t *data;
    uint64_t size;
    unsigned int width;
};

static void clear_contents(struct contents *contents) {
    g_free(contents->data);
}

#define CONTENTS __attribute__((cleanup(clear_contents))) struct contents

static uint64_t field(struct cursor object, size_t offset) {
    cursor_seek(&object, offset);
    return cursor_u64(&object);
}

static struct contents copy_and_print(struct memory *memory, uint64_t address, uint64_t count,
                                      unsigned int width, uint64_t *print) {
    uint64_t words[CPYTHON_PRINTED_BYTES / sizeof(uint64_t)] = {0};
    uint64_t size = count * width;
    size_t taken = MIN(size, sizeof(words));

    memory->failed |= count > CONTENTS_MAX || size > CONTENTS_MAX;

    uint8_t *data = memory_copy(memory, address, size);
    if (data)
        memcpy(words, data + size - taken, taken);
    *print = cpython_print(*print, words, address, size);
    return (struct contents){data, size, width};
}

static struct contents copy_string(const struct cpython_layout *layout, struct memory *memory,
                                   uint64_t string, uint64_t *print) {
    uint8_t head[CPYTHON_STRING_HEAD];

    memory_read(memory, string, head, sizeof(head));

    uint8_t state = head[CPYTHON_STRING_STATE];
    unsigned int width = CPYTHON_STRING_WIDTH(state);
    uint64_t data = string + cpython_string_data(layout, state);
    if (!(state & CPYTHON_STRING_COMPACT))
        data = memory_word(memory, data);
    memory->failed |= width != 1 && width != 2 && width != 4;
    return copy_and_print(memory, data, field(cursor_over(head, sizeof(head)), CPYTHON_OBJECT_SIZE),
                          width, print);
}

static char *intern(const struct contents *string) {
    struct cursor characters = cursor_over(string->data, string->size);
    g_autoptr(GString) text = g_string_new(NULL);

    while (cursor_left(&characters) && text->len < PROFILE_NAME_MAX) {
        gunichar character = (gunichar)cursor_uint(&characters, string->width);

        if (character - ESCAPED_BYTES < 0x80)
            g_string_append_c(text, (char)character);
        else
            g_string_append_unichar(text, character && g_unichar_validate(character) ? character
                                                                                     : REPLACEMENT);
    }
    return code_string(text->str, text->len);
}

struct code *cpython_read_code(const struct cpython_layout *layout, struct memory *memory,
                               const struct runtime_note *note) {
    uint8_t head[CPYTHON_CODE_HEAD];
    struct cursor object = cursor_over(head, sizeof(head));

    if (!note->pointer || !memory_read(memory, note->pointer, head, sizeof(head)))
        return NULL;

    uint32_t first_line = (uint32_t)field(object, layout->code_first_line);
    if (cpython_extent(field(object, CPYTHON_OBJECT_SIZE), first_line) != note->key[1])
        return NULL;

    uint64_t print = 0;
    uint64_t table = field(object, CPYTHON_CODE_LINES);
    CONTENTS name = copy_string(layout, memory, field(object, CPYTHON_CODE_NAME), &print);
    CONTENTS file = copy_string(layout, memory, field(object, CPYTHON_CODE_FILE), &print);
    CONTENTS lines = copy_and_print(memory, table + CPYTHON_BYTES_DATA,
                                    memory_word(memory, table + CPYTHON_OBJECT_SIZE), 1, &print);
    if (memory->failed || print != note->key[0])
        return NULL;

    struct code *code = code_new();
    code->owner = (struct code_owner){intern(&name), intern(&file), first_line};
    code->tier = PROFILE_TIER_INTERPRETED;

    /* Only the column tells two of these on one line apart. */
    uint32_t column = cpython_decode_lines(cursor_over(lines.data, lines.size), code);
    if (g_str_has_suffix(code->owner.name, "<lambda>") ||
        g_str_has_suffix(code->owner.name, "<genexpr>") ||
        g_str_has_suffix(code->owner.name, "comp>"))
        code->owner.column = column;
    return code;
}
