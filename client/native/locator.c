#include "client/native/locator.h"

#include "lib/base/bisect.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/sandbox.h"

#define CPU_SECONDS_MAX 20
#define PATIENCE_SECONDS 120
#define MEMORY_MAX (UINT64_C(4) << 30)
#define REPLY_MAX (128 << 10)
#define EXTENTS_MAX (REPLY_MAX / sizeof(struct extent) - 1)

struct task {
    const struct debug_files *files;
    bool with_lines;
};

static void put_string(GByteArray *reply, const char *text) {
    g_byte_array_append(reply, (const uint8_t *)text, (guint)strnlen(text, PROFILE_NAME_MAX));
    g_byte_array_append(reply, (const uint8_t *)"", 1);
}

/*
 * A count, then the places. Returns whether there is room for more. A chain that does not fit is
 * left to a later reply, unless it is the first, which keeps as many places as fit.
 */
static bool put_chain(GByteArray *reply, const struct native_place *places, size_t count) {
    guint start = reply->len;

    g_byte_array_append(reply, &(uint8_t){0}, 1);
    for (size_t i = 0; i < count; i++) {
        const uint32_t lines[] = {places[i].line, places[i].source_line};
        guint fitting = reply->len;

        put_string(reply, places[i].name);
        put_string(reply, places[i].script);
        put_string(reply, places[i].source_script);
        g_byte_array_append(reply, (const uint8_t *)lines, sizeof(lines));
        if (reply->len > REPLY_MAX) {
            g_byte_array_set_size(reply, start ?: fitting);
            return false;
        }
        reply->data[start]++;
    }
    return reply->len < REPLY_MAX;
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
    if (!describer)
        return;

    /* One more, since an empty message would look like the child's end. */
    GArray *extents = describer_extents(describer, EXTENTS_MAX);
    g_array_append_vals(extents, &(struct extent){UINT64_MAX}, 1);
    fd_send(CHILD_SOCKET, extents->data, extents->len * sizeof(struct extent), NULL);

    struct native_place places[NATIVE_DEPTH_MAX];
    GByteArray *reply = g_byte_array_new();
    uint64_t addresses[LOCATOR_BATCH];
    ssize_t size;

    while ((size = fd_receive(CHILD_SOCKET, addresses, sizeof(addresses), &FD_PARCEL_EMPTY)) > 0) {
        g_byte_array_set_size(reply, 0);
        for (size_t i = 0; i < (size_t)size / sizeof(*addresses); i++)
            if (!put_chain(reply, places, describer_find(describer, addresses[i], places)))
                break;
        fd_send(CHILD_SOCKET, reply->data, reply->len, NULL);
    }
}

/* It lasts until the next call, and is empty if the child has gone. */
static struct cursor receive(const struct locator *locator) {
    static uint8_t reply[REPLY_MAX];
    ssize_t size = TEMP_FAILURE_RETRY(recv(locator->child.socket, reply, sizeof(reply), 0));

    return cursor_over(reply, (size_t)MAX(size, 0));
}

bool locator_start(struct locator *locator, const struct debug_files *files, bool with_lines) {
    locator->child =
        child_start(prepare, serve, &(struct task){files, with_lines}, PATIENCE_SECONDS * NS_PER_S);
    if (!locator->child.pid)
        return false;

    struct cursor reply = receive(locator);
    locator->extents = g_memdup2(reply.data, reply.size);
    locator->n_extents = reply.size / sizeof(struct extent);
    return reply.size;
}

void locator_stop(struct locator *locator) {
    child_stop(&locator->child);
    g_free(locator->extents);
    *locator = (struct locator){0};
}

bool locator_covers(const struct locator *locator, uint64_t address) {
    size_t n_before = bisect(locator->n_extents, i, locator->extents[i].start <= address);

    return n_before && address < locator->extents[n_before - 1].end;
}

static struct native_chain *take_chain(struct cursor *reply, GStringChunk *strings) {
    uint8_t count = cursor_u8(reply);

    if (!count || count > NATIVE_DEPTH_MAX)
        return NULL;

    struct native_chain *chain = g_malloc(sizeof(*chain) + count * sizeof(*chain->places));
    chain->count = count;
    for (struct native_place *place = chain->places; count--; place++) {
        place->name = g_string_chunk_insert_const(strings, cursor_string(reply));
        place->script = g_string_chunk_insert_const(strings, cursor_string(reply));
        place->source_script = g_string_chunk_insert_const(strings, cursor_string(reply));
        place->line = cursor_u32(reply);
        place->source_line = cursor_u32(reply);
    }
    return chain;
}

size_t locator_ask(const struct locator *locator, const uint64_t *addresses, size_t count,
                   GStringChunk *strings, struct native_chain **chains) {
    if (fd_send(locator->child.socket, addresses, count * sizeof(*addresses), NULL) < 0)
        return 0;

    struct cursor reply = receive(locator);
    size_t n_answers = 0;

    while (n_answers < count && cursor_left(&reply))
        chains[n_answers++] = take_chain(&reply, strings);
    return n_answers;
}
