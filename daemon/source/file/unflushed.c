#include "daemon/source/file/unflushed.h"

#include <stdio.h>

#include "daemon/codemap/event.h"
#include "daemon/runtime/runtime.h"
#include "lib/base/fd.h"

#define HEAP_SEARCHED (256 << 10)
#define HEAP_ALIGNMENT 16
#define SEARCHES_MAX 16
#define BUFFER_MAX (64 << 10)

/* The magic number in a FILE's flags, and the bit of one that is only written. */
#define FLAGS_MASK 0xffff0004
#define FLAGS_WRITER 0xfbad0004

/* A full buffer may be in the file already. */
static bool read_buffer(int memory, uint64_t address, GString *text) {
    struct _IO_FILE stream;

    if (fd_read_at(memory, &stream, sizeof(stream), address) != sizeof(stream) ||
        ((uint32_t)stream._flags & FLAGS_MASK) != FLAGS_WRITER ||
        stream._IO_write_base != stream._IO_buf_base || stream._IO_write_ptr == stream._IO_buf_end)
        return false;

    uint64_t start = (uintptr_t)stream._IO_write_base;
    size_t size = (uintptr_t)stream._IO_write_ptr - start, known = text->len;
    if (size > BUFFER_MAX)
        return false;
    g_string_set_size(text, known + size);
    return fd_read_at(memory, text->str + known, size, start) == (ssize_t)size;
}

/* Whether it has a whole line of the map of a runtime that is known to hold that back. */
static bool is_map(const char *text) {
    g_auto(GStrv) pieces = g_regex_split_simple("^[0-9a-f]+ [0-9a-f]+ (.*)\n", text,
                                                G_REGEX_RAW | G_REGEX_MULTILINE, 0);
    bool found = false;

    for (guint i = 1, count = g_strv_length(pieces); i < count && !found; i += 2) {
        struct code *code = code_new();
        const struct runtime *runtime = runtime_parse_name(pieces[i], strlen(pieces[i]), code);

        found = runtime && runtime->buffers_map;
        code_unref(code);
    }
    return found;
}

static uint64_t find_stream(const struct unflushed *unflushed) {
    g_autofree uint32_t *heap = g_malloc0(HEAP_SEARCHED);
    unsigned tried = 0;

    /* The heap may be smaller, and the part that was read is enough. */
    fd_read_at(unflushed->memory, heap, HEAP_SEARCHED, unflushed->heap);
    for (size_t at = 0; at < HEAP_SEARCHED && tried < SEARCHES_MAX; at += HEAP_ALIGNMENT) {
        if ((heap[at / sizeof(*heap)] & FLAGS_MASK) != FLAGS_WRITER)
            continue;

        g_autoptr(GString) text = g_string_new(NULL);
        if (read_buffer(unflushed->memory, unflushed->heap + at, text) && is_map(text->str))
            return unflushed->heap + at;
        tried++;
    }
    return 0;
}

bool unflushed_read(struct unflushed *unflushed, GString *text) {
    if (unflushed->memory >= 0 && !unflushed->stream && unflushed->searches++ < SEARCHES_MAX)
        unflushed->stream = find_stream(unflushed);
    if (!unflushed->stream && unflushed->searches >= SEARCHES_MAX)
        fd_close(&unflushed->memory);
    return unflushed->stream && read_buffer(unflushed->memory, unflushed->stream, text);
}
