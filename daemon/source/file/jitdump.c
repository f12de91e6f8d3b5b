/*
 * Jitdumps, as tools/perf/Documentation/jitdump-specification.txt in Linux describes them: a
 * header, then records that each start with a type, a size and a time.
 */
#include <byteswap.h>
#include <elf.h>
#include <errno.h>
#include <fcntl.h>

#include "bpf/arch/arch.h"
#include "daemon/source/file/jitdump_lines.h"
#include "daemon/worker/cfi.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"

#define MAGIC UINT32_C(0x4a695444)
#define HEADER_SIZE 40
#define RECORD_PREFIX_SIZE 16
#define RECORD_SIZE_MAX (256 << 20)
#define IDS_SIZE 16 /* a pid, a tid and a second address, of which we need none */

/* perf lays unwind information out after the code, and writers count on that. */
#define EH_FRAME_ALIGNMENT 8
#define UNWOUND_CODE_MAX (16 << 20)

/* How far a record's time may lie after our look, and before the file's creation. */
#define CLOCK_SLACK_AFTER (10 * NS_PER_MS)
#define CLOCK_SLACK_BEFORE (10 * NS_PER_S)

enum record_type {
    RECORD_CODE_LOAD,
    RECORD_CODE_MOVE,
    RECORD_DEBUG_INFO,
    RECORD_CLOSE,
    RECORD_UNWINDING_INFO,
};

struct record {
    uint32_t type;
    uint64_t time;
    struct jitdump_body body;
};

struct jitdump {
    struct follower follower;
    uint32_t number; /* changes when the file is rewritten; the loop reads it too */
    struct jitdump_state {
        /* These describe the next load, and stay in the file until it shows them to be of use. */
        struct jitdump_body debug_info;
        struct jitdump_body unwinding_info;
        enum jitdump_bias bias;
        uint64_t created;
        bool foreign_clock;
    } state;
};

/* The header's flags and time are often wrong about the clock, so the records speak for it. */
static void add_event(struct jitdump *dump, uint64_t time, struct code_event event,
                      struct source_batch *batch) {
    if (time && (time > dump->follower.looked + CLOCK_SLACK_AFTER ||
                 time + CLOCK_SLACK_BEFORE < dump->state.created))
        dump->state.foreign_clock = true;

    /* This also tells the follower that a later event has not come alone. */
    follower_date(&dump->follower, dump->follower.offset, &event);
    if (time && !dump->state.foreign_clock) {
        event.time = time;
        /* A dump that starts late lists such code late, so its time is only an upper bound. */
        event.time_latest = event.code && event.code->permanent ? time : 0;
    }
    g_array_append_val(batch->events, event);
}

static bool read_unwinding(struct follower *follower, struct jitdump_body body,
                           const struct code_event *load) {
    struct cursor cursor = follower_peek(follower, body.offset, body.size);
    uint64_t size = cursor_u64(&cursor), header_size = cursor_u64(&cursor);
    cursor_u64(&cursor); /* how much of it the process has mapped */

    /* Whatever the specification says, perf and every writer put .eh_frame before its header. */
    const void *eh_frame = cursor_bytes(&cursor, size - header_size);
    if (cursor.failed || header_size > size || load->size > UNWOUND_CODE_MAX)
        return false;

    uint64_t padding = -load->size % EH_FRAME_ALIGNMENT;
    load->code->unwind = cfi_table(eh_frame, size - header_size,
                                   load->address + load->size + padding, load->address, load->size);
    return true;
}

/* A function's prologue is listed just before it, and only the function has lines to tell a script.
 */
static void share_script(const struct code_event *load, const GArray *events) {
    const struct code_event *last =
        events->len ? &g_array_index(events, struct code_event, events->len - 1) : NULL;
    const struct code_owner *owner = &load->code->owner;

    if (last && last->code && last->address + last->size == load->address && owner->script &&
        last->code->owner.name == owner->name && !last->code->owner.script)
        last->code->owner.script = g_ref_string_acquire(owner->script);
}

static bool read_load(struct jitdump *dump, const struct record *record,
                      struct source_batch *batch) {
    struct jitdump_state *state = &dump->state;
    struct cursor cursor = follower_peek(&dump->follower, record->body.offset, record->body.size);
    struct code_event event = {.kind = CODE_LOAD};

    cursor_bytes(&cursor, IDS_SIZE);
    event.address = cursor_u64(&cursor);
    event.size = cursor_u64(&cursor);
    cursor_u64(&cursor); /* its serial number */
    if (cursor.failed || event.size > UINT64_MAX - event.address)
        return false;
    if (!event.size)
        return true;

    /* A name may go on beyond the peek, but not beyond the record. */
    size_t left = cursor_left(&cursor);
    const char *name = cursor_bytes(&cursor, left);
    size_t length = strnlen(name, left);
    if (length == left && cursor.size == record->body.size)
        return false;

    event.code = code_new();
    if (length < left && record->body.size - (cursor.size - left + length + 1) >= event.size) {
        event.code->dump = dump->number;
        event.code->dump_offset = record->body.offset + cursor.size - left + length + 1;
    }

    const struct runtime *runtime = runtime_parse_name(name, length, event.code);
    if (runtime && runtime->derive_unwind && length < left)
        event.code->unwind = runtime->derive_unwind(
            event.code, cursor_over(name + length + 1, left - length - 1), event.size);
    if (state->debug_info.size &&
        !jitdump_read_lines(&dump->follower, state->debug_info, runtime, &event, &state->bias))
        batch->malformed++;
    if (runtime && runtime->scripts_in_lines)
        share_script(&event, batch->events);
    if (state->unwinding_info.size && !(runtime && runtime->frame_pointers) &&
        !read_unwinding(&dump->follower, state->unwinding_info, &event))
        batch->malformed++;
    add_event(dump, record->time, event, batch);
    return true;
}

static bool read_move(struct jitdump *dump, const struct record *record,
                      struct source_batch *batch) {
    struct cursor cursor = follower_peek(&dump->follower, record->body.offset, record->body.size);
    struct code_event event = {.kind = CODE_MOVE};

    cursor_bytes(&cursor, IDS_SIZE);
    event.from = cursor_u64(&cursor);
    event.address = cursor_u64(&cursor);
    event.size = cursor_u64(&cursor);
    if (cursor.failed || event.size > UINT64_MAX - MAX(event.address, event.from))
        return false;
    add_event(dump, record->time, event, batch);
    return true;
}

static void read_record(struct jitdump *dump, const struct record *record,
                        struct source_batch *batch) {
    switch (record->type) {
    case RECORD_CODE_LOAD:
        batch->malformed += !read_load(dump, record, batch);
        dump->state.debug_info.size = dump->state.unwinding_info.size = 0;
        break;
    case RECORD_CODE_MOVE:
        batch->malformed += !read_move(dump, record, batch);
        break;
    case RECORD_DEBUG_INFO:
        dump->state.debug_info = record->body;
        break;
    case RECORD_UNWINDING_INFO:
        dump->state.unwinding_info = record->body;
        break;
    case RECORD_CLOSE: /* the code lives on, and a fork may still be writing */
    default:
        break;
    }
}

/* Leaves the offset at 0 while the header is incomplete. */
static int read_header(struct jitdump *dump) {
    struct cursor header = follower_peek(&dump->follower, 0, HEADER_SIZE);

    if (header.size < HEADER_SIZE)
        return 0;

    uint32_t magic = cursor_u32(&header);
    cursor_u32(&header); /* versions 1 and 2 are alike */
    uint32_t size = cursor_u32(&header), machine = cursor_u32(&header);
    /* CPython 3.13.0 names no machine. */
    bool foreign = machine != ARCH_ELF_MACHINE && machine != EM_NONE;
    if (magic == bswap_32(MAGIC) || (magic == MAGIC && foreign))
        return -ENOEXEC;
    if (magic != MAGIC || size < HEADER_SIZE || size > RECORD_SIZE_MAX)
        return -EBADMSG;

    dump->state = (struct jitdump_state){.created = follower_created(&dump->follower)};
    dump->follower.offset = size;

    static uint32_t last_number;
    g_atomic_int_set(&dump->number, g_atomic_int_add(&last_number, 1) + 1);
    return 0;
}

static int parse_dump(struct follower *follower, struct source_batch *batch) {
    struct jitdump *dump = (struct jitdump *)follower;

    if (follower->offset == 0) {
        int result = read_header(dump);

        if (follower->offset == 0)
            return result;
    }
    while (!follower_pause(follower, batch)) {
        struct cursor prefix = follower_peek(follower, follower->offset, RECORD_PREFIX_SIZE);
        struct record record = {.type = cursor_u32(&prefix)};
        uint32_t size = cursor_u32(&prefix);

        record.time = cursor_u64(&prefix);
        if (prefix.failed)
            break;
        if (size < RECORD_PREFIX_SIZE || size > RECORD_SIZE_MAX)
            return -EBADMSG;
        if (size > follower->size - follower->offset)
            break;
        record.body.offset = follower->offset + RECORD_PREFIX_SIZE;
        record.body.size = size - RECORD_PREFIX_SIZE;
        follower->offset += size;
        read_record(dump, &record, batch);
    }
    return 0;
}

struct source *jitdump_source_new(int fd) {
    struct jitdump *dump = follower_new(sizeof(*dump), fd, parse_dump);

    return &dump->follower.source;
}

int jitdump_duplicate(const struct source *source, uint32_t number) {
    const struct jitdump *dump = (const struct jitdump *)source;

    return (uint32_t)g_atomic_int_get(&dump->number) == number
               ? fcntl(dump->follower.fd, F_DUPFD_CLOEXEC, 0)
               : -1;
}

bool jitdump_recognise(int fd) {
    uint32_t magic = MAGIC;
    struct stat file;

    if (fstat(fd, &file) < 0 || follower_is_withdrawn(&file))
        return false;
    /* A writer that buffers has mapped its dump long before the first byte is in it. */
    return fd_read_at(fd, &magic, sizeof(magic), 0) >= 0 &&
           (magic == MAGIC || magic == bswap_32(MAGIC));
}
