#include "client/native/locator.h"

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/sandbox.h"

#define CPU_SECONDS_MAX 20
#define PATIENCE_SECONDS 120
#define MEMORY_MAX (UINT64_C(4) << 30)
#define REPLY_MAX (128 << 10)

struct task {
    const struct debug_files *files;
    bool with_lines;
};

static void put_string(GByteArray *reply, const char *text) {
    g_byte_array_append(reply, (const uint8_t *)text, (guint)strnlen(text, PROFILE_NAME_MAX));
    g_byte_array_append(reply, (const uint8_t *)"", 1);
}

/* A count, then as many places as fit. */
static void put_places(GByteArray *reply, const struct native_place *places, size_t count) {
    g_byte_array_set_size(reply, 1)->data[0] = 0;
    for (size_t i = 0; i < count; i++) {
        const uint32_t lines[] = {places[i].line, places[i].source_line};

        put_string(reply, places[i].name);
        put_string(reply, places[i].script);
        put_string(reply, places[i].source_script);
        g_byte_array_append(reply, (const uint8_t *)lines, sizeof(lines));
        reply->data[0] += reply->len <= REPLY_MAX;
    }
}

static void prepare(void *context) {
    const struct debug_files *files = ((const struct task *)context)->files;

    file_map(files->binary);
    file_map(files->debug);
    file_map(files->shared);
}

static void serve(void *context) {
    const struct task *task = context;

    if (!sandbox_enter((struct sandbox){CHILD_SOCKET, -1, .memory = MEMORY_MAX,
                                        .cpu_seconds = CPU_SECONDS_MAX, .is_lenient = true}))
        return;

    struct describer *describer = describer_new(task->files, task->with_lines);
    struct native_place places[NATIVE_DEPTH_MAX];
    GByteArray *reply = g_byte_array_new();
    uint64_t address;

    while (describer && fd_receive(CHILD_SOCKET, &address, sizeof(address), &FD_PARCEL_EMPTY) > 0) {
        put_places(reply, places, describer_find(describer, address, places));
        fd_send(CHILD_SOCKET, reply->data, MIN(reply->len, REPLY_MAX), NULL);
    }
}

struct child locator_start(const struct debug_files *files, bool with_lines) {
    return child_start(prepare, serve, &(struct task){files, with_lines},
                       PATIENCE_SECONDS * NS_PER_S);
}

static struct native_chain *take_places(struct cursor reply, GStringChunk *strings) {
    uint8_t count = cursor_u8(&reply);

    if (!count || count > NATIVE_DEPTH_MAX)
        return NULL;

    struct native_chain *chain = g_malloc(sizeof(*chain) + count * sizeof(*chain->places));
    chain->count = count;
    for (struct native_place *place = chain->places; count--; place++) {
        place->name = g_string_chunk_insert_const(strings, cursor_string(&reply));
        place->script = g_string_chunk_insert_const(strings, cursor_string(&reply));
        place->source_script = g_string_chunk_insert_const(strings, cursor_string(&reply));
        place->line = cursor_u32(&reply);
        place->source_line = cursor_u32(&reply);
    }
    return chain;
}

bool locator_ask(const struct child *child, uint64_t address, GStringChunk *strings,
                 struct native_chain **chain) {
    static uint8_t reply[REPLY_MAX];

    if (!child->pid || fd_send(child->socket, &address, sizeof(address), NULL) < 0)
        return false;

    ssize_t size = TEMP_FAILURE_RETRY(recv(child->socket, reply, sizeof(reply), 0));
    if (size > 0)
        *chain = take_places(cursor_over(reply, (size_t)size), strings);
    return size > 0;
}
