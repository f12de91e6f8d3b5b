/* Where each version keeps things, and the checks that a live process must pass. */
#include <errno.h>
#include <glib.h>

#include "bpf/arch/arch.h"
#include "daemon/runtime/cpython/cpython.h"

#define VERSION_SERIES(version) ((version) >> 16)
#define VERSION_LEVEL(version) ((version) >> 4 & 0xf)
#define LEVEL_CANDIDATE 0xc /* from here on a series keeps its structures */

#define TYPE_NAME 24
#define TYPE_BASIC_SIZE 32
#define TYPE_MEMBERS 240
#define MEMBER_SIZE 40
#define MEMBER_OFFSET 16
#define MEMBERS_MAX 64
#define NAME_SIZE 32
#define THREAD_TRIES 4

/* _Py_DebugOffsets opens _PyRuntime from 3.13. These count its words. */
#define PUBLISHED_COOKIE "xdebugpy"
#define PUBLISHED_WORDS 64
enum {
    PUBLISHED_VERSION = 1,
    PUBLISHED_FREE_THREADED = 2,
    PUBLISHED_INTERPRETERS = 5,
    PUBLISHED_INTERPRETER_NEXT = 8,
    PUBLISHED_INTERPRETER_THREADS = 9,
    /* From the start of the thread state's part, */
    PUBLISHED_THREAD_NEXT = 2,
    PUBLISHED_THREAD_INTERPRETER = 3,
    PUBLISHED_THREAD_FRAME = 4,
    /* and from that of the frame's. */
    PUBLISHED_FRAME_PREVIOUS = 1,
    PUBLISHED_FRAME_CODE = 2,
    PUBLISHED_FRAME_INSTRUCTION = 3,
    PUBLISHED_FRAME_LOCALS = 4,
    PUBLISHED_FRAME_OWNER = 5,
};

struct series {
    uint16_t number;
    struct cpython_layout layout; /* with `interpreters` counted from _PyRuntime */
    uint8_t frame_object_size;    /* stands witness for the frame's offsets, unless published */
    struct {
        uint8_t thread, thread_id, frame;
    } published;
};

#define SINCE_3_12 .code_first_line = 68, .code_version = 92, .ascii_size = 40, .compact_size = 56

static const struct series all_series[] = {
    {0x30b,
     {.interpreters = 40,
      .interpreter_next = 0,
      .interpreter_threads = 16,
      .thread_next = 8,
      .thread_interpreter = 16,
      .thread_id = 152,
      .thread_frame = 56,
      .has_cframes = true,
      .cframe_frame = 8,
      .frame_code = 32,
      .frame_previous = 48,
      .frame_instruction = 56,
      .frame_owner = 69,
      .code_first_line = 72,
      .code_instructions = 184,
      .ascii_size = 48,
      .compact_size = 72},
     .frame_object_size = 120},
    {0x30c,
     {.interpreters = 40,
      .interpreter_next = 0,
      .interpreter_threads = 72,
      .thread_next = 8,
      .thread_interpreter = 16,
      .thread_id = 136,
      .thread_frame = 56,
      .has_cframes = true,
      .cframe_frame = 0,
      .frame_code = 0,
      .frame_previous = 8,
      .frame_instruction = 56,
      .frame_owner = 70,
      .code_instructions = 192,
      SINCE_3_12},
     .frame_object_size = 120},
    {0x30d, {.code_instructions = 200, SINCE_3_12}, .published = {19, 24, 28}},
    {0x30e, {.code_instructions = 208, SINCE_3_12}, .published = {22, 27, 31}},
    {0x30f, {.code_instructions = 208, SINCE_3_12}, .published = {22, 30, 39}},
};

static const struct series *find_series(uint32_t version) {
    for (size_t i = 0; i < G_N_ELEMENTS(all_series); i++)
        if (all_series[i].number == VERSION_SERIES(version) &&
            VERSION_LEVEL(version) >= LEVEL_CANDIDATE)
            return &all_series[i];
    return NULL;
}

/* Clears *fits unless `size` bytes at `offset` lie in the part that the collector reads. */
static uint8_t within(uint64_t offset, size_t size, size_t head, bool *fits) {
    *fits &= offset <= head - size;
    return (uint8_t)offset;
}

/* Returns the problem, or NULL. */
static const char *take_published(const struct series *series, uint32_t version,
                                  const uint64_t words[PUBLISHED_WORDS],
                                  struct cpython_layout *layout) {
    const uint64_t *thread = words + series->published.thread;
    const uint64_t *frame = words + series->published.frame;
    const size_t word = sizeof(*words);
    bool fits = true;

    if (memcmp(words, PUBLISHED_COOKIE, word) != 0 || words[PUBLISHED_VERSION] != version)
        return "it does not publish the offsets of its version";
    if (words[PUBLISHED_FREE_THREADED])
        return "it is free-threaded";

    layout->interpreters = words[PUBLISHED_INTERPRETERS];
    layout->interpreter_next = (uint32_t)words[PUBLISHED_INTERPRETER_NEXT];
    layout->interpreter_threads = (uint32_t)words[PUBLISHED_INTERPRETER_THREADS];
    layout->thread_next = within(thread[PUBLISHED_THREAD_NEXT], word, CPYTHON_THREAD_HEAD, &fits);
    layout->thread_interpreter =
        within(thread[PUBLISHED_THREAD_INTERPRETER], word, CPYTHON_THREAD_HEAD, &fits);
    layout->thread_frame = within(thread[PUBLISHED_THREAD_FRAME], word, CPYTHON_THREAD_HEAD, &fits);
    layout->thread_id =
        within(words[series->published.thread_id], word, CPYTHON_THREAD_HEAD, &fits);
    layout->frame_previous =
        within(frame[PUBLISHED_FRAME_PREVIOUS], word, CPYTHON_FRAME_HEAD, &fits);
    layout->frame_code = within(frame[PUBLISHED_FRAME_CODE], word, CPYTHON_FRAME_HEAD, &fits);
    layout->frame_instruction =
        within(frame[PUBLISHED_FRAME_INSTRUCTION], word, CPYTHON_FRAME_HEAD, &fits);
    layout->frame_owner = within(frame[PUBLISHED_FRAME_OWNER], 1, CPYTHON_FRAME_HEAD, &fits);
    /* A frame ends with the first of its locals, which shows that these were the right words. */
    return fits && frame[PUBLISHED_FRAME_LOCALS] + word == frame[0]
               ? NULL
               : "its published offsets are not in the known order";
}

static bool is_text(struct memory *memory, uint64_t address, const char *text) {
    char found[NAME_SIZE];
    size_t size = strlen(text) + 1;

    return memory_read(memory, address, found, size) && memcmp(found, text, size) == 0;
}

static bool is_type(struct memory *memory, uint64_t type, const char *name, uint64_t size) {
    return memory_word(memory, type + TYPE_BASIC_SIZE) == size &&
           is_text(memory, memory_word(memory, type + TYPE_NAME), name);
}

/* A type lists the offsets of the members that Python code can read. */
static bool has_member(struct memory *memory, uint64_t type, const char *name, uint64_t offset) {
    uint64_t member = memory_word(memory, type + TYPE_MEMBERS);

    for (int i = 0; i < MEMBERS_MAX && memory_word(memory, member); i++, member += MEMBER_SIZE)
        if (memory_word(memory, member + MEMBER_OFFSET) == offset)
            return is_text(memory, memory_word(memory, member), name);
    return false;
}

static bool types_agree(const struct series *series, const struct cpython_facts *facts,
                        uint64_t bias, struct memory *memory) {
    const struct cpython_layout *layout = &series->layout;
    uint64_t code = facts->code_type + bias;

    return is_type(memory, code, "code", layout->code_instructions) &&
           has_member(memory, code, "co_filename", CPYTHON_CODE_FILE) &&
           has_member(memory, code, "co_qualname", CPYTHON_CODE_NAME) &&
           has_member(memory, code, "co_linetable", CPYTHON_CODE_LINES) &&
           has_member(memory, code, "co_firstlineno", layout->code_first_line) &&
           is_type(memory, facts->string_type + bias, "str",
                   layout->compact_size + sizeof(uint64_t)) &&
           is_type(memory, facts->bytes_type + bias, "bytes", CPYTHON_BYTES_DATA + 1) &&
           (!series->frame_object_size ||
            is_type(memory, facts->frame_type + bias, "frame", series->frame_object_size));
}

/* Returns 0, -EAGAIN while there is no thread to look at, or -ENOTSUP. */
static int check_thread(const struct cpython_layout *layout, struct memory memory) {
    uint64_t interpreter = memory_word(&memory, layout->interpreters);
    uint64_t thread = memory_word(&memory, interpreter + layout->interpreter_threads);
    uint64_t owner = memory_word(&memory, thread + layout->thread_interpreter);
    uint64_t id = memory_word(&memory, thread + layout->thread_id);

    if (!thread || !owner || !id)
        return -EAGAIN;

    /* Where the id is the thread pointer its first word points to itself. Elsewhere it is near. */
    bool is_id = memory_word(&memory, id) == id || (ARCH_THREAD_REACH && !memory.failed);
    return owner == interpreter && is_id ? 0 : -ENOTSUP;
}

static int refuse(const char **problem, const char *why) {
    *problem = why;
    return -ENOTSUP;
}

int cpython_find_layout(const struct cpython_facts *facts, uint64_t bias, struct memory *memory,
                        struct cpython_layout *layout, const char **problem) {
    const struct series *series = find_series(facts->version);
    uint64_t words[PUBLISHED_WORDS];

    if (!series)
        return refuse(problem, "it is no release of CPython 3.11 to 3.15");
    if (!facts->runtime || !facts->code_type || !facts->string_type || !facts->bytes_type ||
        !facts->frame_type)
        return refuse(problem, "it does not export _PyRuntime and the basic types");
    if (!memory_read(memory, facts->runtime + bias, words, sizeof(words)))
        return -EAGAIN;

    struct cpython_layout found = series->layout;
    const char *why =
        series->published.thread ? take_published(series, facts->version, words, &found) : NULL;
    if (why)
        return refuse(problem, why);
    found.interpreters += facts->runtime + bias;
    found.evaluator = facts->evaluator + bias;

    /* Until there is an interpreter, the types may not even have been relocated. */
    if (!memory_word(memory, found.interpreters))
        return -EAGAIN;
    if (!types_agree(series, facts, bias, memory))
        return memory->failed ? -EAGAIN
                              : refuse(problem, "its objects are not laid out as in its version");

    /* A thread may end while it is looked at. */
    int result = -ENOTSUP;
    for (int i = 0; i < THREAD_TRIES && result == -ENOTSUP; i++)
        result = check_thread(&found, *memory);
    if (result == -ENOTSUP)
        return refuse(problem, "its thread states are not laid out as in its version");
    if (result == 0)
        *layout = found;
    return result;
}
