/* The runtimes' readers, over a memory that holds only the pieces of a scene (scene.h). */
#include <errno.h>
#include <xxhash.h>

#include "lib/base/fd.h"
#include "tests/fuzz/census.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/scene.h"

#define MEMORY_FD INT_MAX
#define NOTE_ALLOWANCE (32 << 20) /* less than the daemon's, for speed */
#define OPENINGS 32
#define AFRESH_ONE_IN 64

typeof(fd_read_at) real_read_at __asm__("__real_fd_read_at"), fake_read_at
    __asm__("__wrap_fd_read_at");

struct piece {
    uint64_t address, size;
    uint8_t *bytes;
};

static GArray *mapped; /* sorted, unless the input is not: then some are just not found */

/* A read succeeds if it touches a piece, and gives zeros between them. */
ssize_t fake_read_at(int fd, void *data, size_t size, uint64_t address) {
    if (fd != MEMORY_FD)
        return real_read_at(fd, data, size, address);

    const struct piece *pieces = (void *)mapped->data;
    ssize_t result = -EIO;
    size_t low = 0;
    for (size_t high = mapped->len; low < high;) {
        size_t middle = (low + high) / 2;

        if (pieces[middle].address + pieces[middle].size <= address)
            low = middle + 1;
        else
            high = middle;
    }
    memset(data, 0, size);
    for (size_t i = low; i < mapped->len && pieces[i].address < address + size; i++) {
        uint64_t start = MAX(address, pieces[i].address);
        uint64_t end = MIN(address + size, pieces[i].address + pieces[i].size);

        if (start < end) {
            memcpy((char *)data + (start - address), pieces[i].bytes + (start - pieces[i].address),
                   end - start);
            result = (ssize_t)size;
        }
    }
    return result;
}

static void map_pieces(struct cursor bytes) {
    mapped = g_array_set_size(mapped ?: g_array_new(FALSE, FALSE, sizeof(struct piece)), 0);
    while (cursor_left(&bytes)) {
        struct piece piece = {cursor_u64(&bytes)};

        piece.size = cursor_u64(&bytes);
        piece.bytes = (uint8_t *)cursor_bytes(&bytes, piece.size);
        if (piece.bytes && piece.size)
            g_array_append_val(mapped, piece);
    }
}

struct scene {
    struct scene_head head;
    const struct runtime_reader *reader;
    struct cursor opening, asking;
};

static bool split_scene(const uint8_t *data, size_t size, struct scene *scene) {
    if (size < sizeof(scene->head))
        return false;

    struct cursor rest = cursor_over(data + sizeof(scene->head), size - sizeof(scene->head));
    *scene = (struct scene){0};
    memcpy(&scene->head, data, sizeof(scene->head));
    scene->opening = cursor_slice(&rest, scene->head.opening_size);
    scene->asking = cursor_slice(&rest, cursor_left(&rest));
    for (size_t i = 0; i < n_runtimes; i++)
        if (runtimes[i]->reader && runtimes[i]->reader->id == scene->head.runtime)
            scene->reader = runtimes[i]->reader;
    if (scene->head.runtime == CENSUS_READER_ID)
        scene->reader = &census_reader;
    return scene->reader && !rest.failed;
}

/* Opening some readers takes a hundred times as long as asking, so most inputs share one. */
static void *open_reader(const struct scene *scene, bool afresh) {
    static struct opening {
        uint64_t hash;
        const struct runtime_reader *reader;
        void *own;
    } openings[OPENINGS];
    const struct scene_head *head = &scene->head;
    uint64_t hash = XXH3_64bits_withSeed(
        scene->opening.data, scene->opening.size,
        XXH3_64bits(&head->runtime, sizeof(*head) - offsetof(struct scene_head, runtime)));
    struct opening *opening = &openings[hash % OPENINGS];
    struct memory memory = memory_over(MEMORY_FD);
    struct runtime_layout layout;
    const char *problem = NULL;

    if (opening->own && (afresh || opening->hash != hash))
        opening->reader->free(g_steal_pointer(&opening->own));
    if (!opening->own) {
        *opening = (struct opening){hash, scene->reader};
        map_pieces(scene->opening);

        int result = scene->reader->open(&head->facts, head->bias, &memory, &layout, &opening->own,
                                         &problem);
        g_assert_true(result == 0 ? opening->own != NULL
                                  : result == -EAGAIN || (result == -ENOTSUP && problem));
    }
    return opening->own;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct memory memory = {MEMORY_FD, .allowance = NOTE_ALLOWANCE};
    struct scene scene;

    if (!split_scene(data, size, &scene))
        return 0;

    void *own =
        open_reader(&scene, scene.reader->shrink || XXH3_64bits(data, size) % AFRESH_ONE_IN == 0);
    map_pieces(scene.asking);
    /* The second time, it has what it cached. */
    for (int i = 0; own && i < (scene.reader->shrink ? 2 : 1); i++) {
        struct code *code = scene_ask(scene.reader, own, memory, &scene.head.note);

        fuzz_check_code(code);
        code_unref(code);
    }
    return 0;
}

static struct piece *any_piece(GRand *random) {
    return &g_array_index(mapped, struct piece, g_rand_int_range(random, 0, (int32_t)mapped->len));
}

/* Has a word point into another piece, as far from its start as the word pointed from a multiple
 * of 8. */
static void redirect(GRand *random, const struct piece *piece) {
    uint64_t word, offset = g_rand_int(random) % piece->size / sizeof(word) * sizeof(word);

    if (piece->size - offset < sizeof(word))
        return;
    memcpy(&word, piece->bytes + offset, sizeof(word));
    word = any_piece(random)->address / sizeof(word) * sizeof(word) + word % sizeof(word);
    memcpy(piece->bytes + offset, &word, sizeof(word));
}

/* Every piece keeps its place and size. */
size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed) {
    /* Each has the choices up to the next. Those that make a reader open again are slow. */
    enum {
        FACTS,
        OPENING,
        NOTE,
        POINTER = 8,
        BYTES = 24,
        CHOICES = 128
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    int choice = g_rand_int_range(random, 0, CHOICES);
    struct scene scene;

    if (!split_scene(data, size, &scene))
        return LLVMFuzzerMutate(data, size, size_max);
    map_pieces(choice == OPENING ? scene.opening : scene.asking);

    struct piece piece = {.size = sizeof(struct runtime_note), .bytes = data};
    if (choice == FACTS)
        piece = (struct piece){.size = sizeof(struct runtime_facts),
                               .bytes = data + offsetof(struct scene_head, facts)};
    else if ((choice == OPENING || choice >= POINTER) && mapped->len)
        piece = *any_piece(random);
    if (choice >= POINTER && choice < BYTES && mapped->len)
        redirect(random, &piece);
    else
        LLVMFuzzerMutate(piece.bytes, piece.size, piece.size);
    return size;
}
