#include "tests/fuzz/census.h"

#include "daemon/runtime/v8/page.h"
#include "daemon/runtime/v8/spaces.h"

#define WINDOW_WORDS 512

static int open_build(const struct runtime_facts *facts, uint64_t bias, struct memory *memory,
                      struct runtime_layout *layout, void **own, const char **problem) {
    struct v8_build build;
    int result = v8_build_check(facts, bias, memory, &build, problem);

    if (result == 0)
        *own = g_memdup2(&build, sizeof(build));
    return result;
}

static void count_objects(const struct v8_build *build, struct memory *memory,
                          struct v8_range range) {
    size_t size = MIN(range.end - range.start, WINDOW_WORDS * V8_WORD);
    g_autofree uint64_t *words = memory_copy(memory, range.start, size);

    if (!words)
        return;

    g_autoptr(CensusTally) tally = census_tally_new();
    g_autoptr(GArray) objects = g_array_new(FALSE, FALSE, sizeof(struct v8_object));
    struct v8_shapes *shapes = v8_shapes_new(build, tally);
    uint64_t bytes = v8_area_split(&(struct v8_area){words, size / V8_WORD, UINT32_MAX}, shapes,
                                   memory, objects);

    for (guint i = 0; i < objects->len; i++) {
        const struct v8_object *object = &g_array_index(objects, struct v8_object, i);

        bytes += object->bytes;
        if (!object->shape->counts)
            object->shape->counts = v8_shapes_name(shapes, memory->fd, object->shape, 0);
    }
    g_assert_true(bytes <= size);
    g_variant_unref(g_variant_ref_sink(census_tally_value(tally, &(struct census_method){""})));
    v8_shapes_free(shapes);
}

static struct code *count_space(void *own, struct memory *memory, const struct runtime_note *note) {
    struct v8_spaces spaces;
    struct v8_page page;
    uint64_t number;

    if (!v8_spaces_at(own, memory->fd, note->pointer, &spaces))
        return NULL;
    v8_spaces_young_end(&spaces, &page, &number);
    if (!v8_spaces_page(&spaces, v8_spaces_first(&spaces, note->detail % V8_SPACES, &number),
                        &page))
        return NULL;

    uint64_t stride = (page.area.end - page.area.start) / CENSUS_WINDOWS / V8_WORD * V8_WORD;
    page.area.start += note->detail / V8_SPACES % CENSUS_WINDOWS * stride;
    count_objects(own, memory, page.area);
    return NULL;
}

const struct runtime_reader census_reader = {CENSUS_READER_ID, .open = open_build,
                                             .read = count_space, .free = g_free};
