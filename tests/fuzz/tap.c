/*
 * Linked into a copy of jitprofd, this logs seeds as "seed TARGET BASE64": one of each shape among
 * the wire records that it decodes and the code that its readers describe, and one for each space
 * of a V8 heap that it counts.
 */
#include <unistd.h>

#include "daemon/reader/reader.h"
#include "daemon/runtime/v8/spaces.h"
#include "daemon/source/wire/wire.h"
#include "lib/base/fd.h"
#include "tests/fuzz/census.h"
#include "tests/fuzz/scene.h"

/* The linker has other files call tap_FUNCTION in its place. */
#define TAP(function)                                                                              \
    typeof(function) real_##function __asm__("__real_" #function),                                 \
        tap_##function __asm__("__wrap_" #function)

TAP(memory_copy);
TAP(memory_read);
TAP(memory_uint);
TAP(reader_meet);
TAP(v8_spaces_at);
TAP(wire_decode);

/* A process's reader. It lasts as long as the daemon. */
struct tapped {
    struct runtime_reader ops;
    const struct runtime_reader *real;
    struct scene_head head;
};

static __thread const struct census_order *counting;
static GData *shapes;
static GData *readers; /* by the address of their facts, and then of their `own` */
static __thread GByteArray *scene;

static GQuark key_of(const void *address) {
    g_autofree char *text = g_strdup_printf("%p", address);

    return g_quark_from_string(text);
}

/* Takes over `shape`. */
static bool is_new(char *shape) {
    return g_datalist_id_replace_data(&shapes, g_quark_from_string(shape), NULL, shape, NULL,
                                      NULL) ||
           (g_free(shape), false);
}

static void log_seed(const char *target, const void *data, size_t size) {
    g_autofree char *text = g_base64_encode(data, size);
    g_autofree char *line = g_strdup_printf("seed %s %s\n", target, text);

    fd_write_all(STDERR_FILENO, line, strlen(line));
}

ssize_t tap_wire_decode(const void *data, size_t size, uint64_t now, GArray *events, bool *registry,
                        const char **problem) {
    ssize_t taken = real_wire_decode(data, size, now, events, registry, problem);

    if (taken > 0 &&
        is_new(g_strdup_printf("%u %u", ((const uint8_t *)data)[1], g_bit_storage((gulong)taken))))
        log_seed("wire", data, (size_t)taken);
    return taken;
}

static void add_piece(const struct memory *memory, struct scene_piece piece, const void *data) {
    if (!scene || memory->failed || !piece.size)
        return;
    g_byte_array_append(scene, (const uint8_t *)&piece, sizeof(piece));
    g_byte_array_append(scene, data, (guint)piece.size);
}

bool tap_memory_read(struct memory *memory, uint64_t address, void *data, size_t size) {
    bool is_read = real_memory_read(memory, address, data, size);

    add_piece(memory, (struct scene_piece){address, size}, data);
    return is_read;
}

uint64_t tap_memory_uint(struct memory *memory, uint64_t address, size_t size) {
    uint64_t value = real_memory_uint(memory, address, size);

    add_piece(memory, (struct scene_piece){address, MIN(size, sizeof(value))}, &value);
    return value;
}

void *tap_memory_copy(struct memory *memory, uint64_t address, uint64_t size) {
    void *copy = real_memory_copy(memory, address, size);

    add_piece(memory, (struct scene_piece){address, size}, copy);
    return copy;
}

/* With a reader of its own, which has nothing cached. */
static void log_scene(const struct tapped *tapped, int fd, const struct runtime_note *note) {
    g_autoptr(GByteArray) bytes = scene = g_byte_array_new();
    struct scene_head head = tapped->head;
    struct memory memory = memory_over(fd);
    struct runtime_layout layout;
    const char *problem;
    void *own;

    if (tapped->real->open(&head.facts, head.bias, &memory, &layout, &own, &problem) == 0) {
        head.note = *note;
        head.opening_size = bytes->len;
        code_unref(scene_ask(tapped->real, own, memory_over(fd), note));
        tapped->real->free(own);
        g_byte_array_prepend(bytes, (const uint8_t *)&head, sizeof(head));
        log_seed(tapped->real == &census_reader ? "census" : "readers", bytes->data, bytes->len);
    }
    scene = NULL;
}

static struct code *read_note(void *own, struct memory *memory, const struct runtime_note *note) {
    const struct tapped *tapped = g_datalist_id_get_data(&readers, key_of(own));
    struct code *code = tapped->real->read(own, memory, note);

    if (code && is_new(g_strdup_printf("%p %u %s %u %u %u %u", own, code->tier, code->variant ?: "",
                                       code->osr, code->n_lines > 0, MIN(code->n_inlinees, 2),
                                       code->n_remarks)))
        log_scene(tapped, memory->fd, note);
    return code;
}

static GVariant *take_census(const struct census_order *order, const char **problem) {
    const struct tapped *tapped = g_datalist_id_get_data(&readers, key_of(order->facts));

    counting = order;
    return tapped->real->census(order, problem);
}

bool tap_v8_spaces_at(const struct v8_build *build, int memory, uint64_t address,
                      struct v8_spaces *spaces) {
    if (!real_v8_spaces_at(build, memory, address, spaces))
        return false;

    const struct census_order *order = g_steal_pointer(&counting);
    for (uint32_t window = 0; order && window < V8_SPACES * CENSUS_WINDOWS; window++) {
        struct tapped steps = {
            .real = &census_reader,
            .head = {.runtime = CENSUS_READER_ID, .bias = order->bias, .facts = *order->facts}};

        log_scene(&steps, memory, &(struct runtime_note){.pointer = address, .detail = window});
    }
    return true;
}

static int open_reader(const struct runtime_facts *facts, uint64_t bias, struct memory *memory,
                       struct runtime_layout *layout, void **own, const char **problem) {
    struct tapped *tapped = g_datalist_id_get_data(&readers, key_of(facts));
    int result = tapped->real->open(facts, bias, memory, layout, own, problem);

    if (result == 0)
        g_datalist_id_set_data(&readers, key_of(*own), tapped);
    return result;
}

void tap_reader_meet(struct reader *reader, const struct binary *binary, uint64_t bias) {
    real_reader_meet(reader, binary, bias);
    if (!binary->runtime->reader)
        return;

    struct tapped *tapped = g_new(struct tapped, 1);
    *tapped = (struct tapped){*reader->ops,
                              reader->ops,
                              {.runtime = reader->ops->id, .bias = bias, .facts = *reader->facts}};
    tapped->ops.open = open_reader;
    tapped->ops.read = read_note;
    tapped->ops.census = reader->ops->census ? take_census : NULL;
    reader->ops = &tapped->ops;
    g_datalist_id_set_data(&readers, key_of(reader->facts), tapped);
}
