#include "daemon/source/file/follower.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <xxhash.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"

/* Twice a peek, so that a refill always makes good progress. */
#define BUFFER_SIZE ((size_t)2 * FOLLOWER_PEEK_MAX)
#define BYTES_PER_READ (4 << 20)
#define FINGERPRINT_SPAN 4096

/* A file time as a monotonic time between 0 and `now`, whatever its owner has set it to. */
static uint64_t monotonic_of(int64_t seconds, uint32_t nanoseconds, uint64_t now) {
    __int128 time = (__int128)seconds * NS_PER_S + nanoseconds - (int64_t)clock_wall_offset();

    return (uint64_t)CLAMP(time, 0, now);
}

/* Hashes both ends of the first `size` bytes, which appending leaves alone. */
static uint64_t take_fingerprint(struct follower *follower, uint64_t size) {
    size_t span = MIN(size, FINGERPRINT_SPAN);
    uint8_t ends[2 * FINGERPRINT_SPAN] = {0};
    ssize_t head = fd_read_at(follower->fd, ends, span, 0);
    ssize_t tail = fd_read_at(follower->fd, ends + span, span, size - span);

    if (head < 0 || tail < 0)
        follower->error = (int)MIN(head, tail);
    return XXH3_64bits_withSeed(ends, 2 * span, (uint64_t)tail);
}

static bool was_rewritten(struct follower *follower) {
    return follower->size && take_fingerprint(follower, follower->size) != follower->fingerprint;
}

bool follower_is_withdrawn(const struct stat *file) {
    return !file->st_nlink && !file->st_size;
}

/* Whoever did that has stopped the writer, so nothing would say when an address is used again. */
static void withdraw(const struct stat *file, uint64_t now, struct source_batch *batch) {
    struct code_event event = {
        .kind = CODE_UNLOAD,
        .time = monotonic_of(file->st_mtim.tv_sec, file->st_mtim.tv_nsec, now),
        .size = UINT64_MAX,
    };

    g_array_append_val(batch->events, event);
    batch->withdrawn = true;
}

static void look(struct follower *follower, struct source_batch *batch) {
    uint64_t now = clock_now();
    struct stat status;

    if (fstat(follower->fd, &status) < 0) {
        follower->error = -errno;
        return;
    }

    if (follower_is_withdrawn(&status))
        withdraw(&status, now, batch);

    /* The new fingerprint comes first, so that no rewrite can slip in between the two. */
    uint64_t size = (uint64_t)status.st_size;
    uint64_t fingerprint =
        size == follower->size ? follower->fingerprint : take_fingerprint(follower, size);
    bool rewritten = size < follower->size || was_rewritten(follower);

    if (rewritten) {
        follower->offset = 0;
        if (size == follower->size)
            fingerprint = take_fingerprint(follower, size);
    }
    if (rewritten || size > follower->size) {
        uint64_t modified = monotonic_of(status.st_mtim.tv_sec, status.st_mtim.tv_nsec, now);

        follower->since = follower->looked;
        follower->until = CLAMP(modified + CLOCK_FILE_LAG, follower->since, now);
        follower->modified = MAX(modified, follower->since);
        follower->dated = false;
    }
    follower->size = size;
    follower->fingerprint = fingerprint;
    follower->looked = now;
}

static int follower_read(struct source *source, struct source_batch *batch) {
    struct follower *follower = (struct follower *)source;
    unsigned known = batch->events->len;
    bool resumed = follower->catching_up && !was_rewritten(follower);

    batch->more = false;
    batch->stale = follower->stale;
    follower->stale = false;
    if (!resumed)
        look(follower, batch);
    follower->catching_up = false;
    if (follower->error || follower->offset >= follower->size)
        return follower->error;

    follower->buffer = g_malloc(BUFFER_SIZE);
    follower->buffer_size = follower->bytes_read = 0;
    int result = follower->parse(follower, batch);
    g_clear_pointer(&follower->buffer, g_free);

    if (result < 0)
        follower->error = result;
    /* The file may have grown during a long catching-up, so one more look follows it. */
    batch->more = follower->catching_up || resumed || follower->error;
    /* The good events go out by themselves, and the next read reports the error. */
    return batch->events->len > known ? 0 : follower->error;
}

static void follower_free(struct source *source) {
    struct follower *follower = (struct follower *)source;

    if (!follower)
        return;
    fd_close(&follower->fd);
    g_free(follower);
}

void *follower_new(size_t size, int fd, int (*parse)(struct follower *, struct source_batch *)) {
    struct follower *follower = g_malloc0(size);

    follower->source = (struct source){.read = follower_read, .free = follower_free};
    follower->parse = parse;
    follower->fd = fd;
    return follower;
}

void follower_skip_stale(struct follower *follower, uint64_t size) {
    follower->looked = clock_now();
    follower->offset = follower->size = size;
    follower->fingerprint = take_fingerprint(follower, size);
    follower->stale = true;
}

static void fill_buffer(struct follower *follower, uint64_t offset) {
    ssize_t size = fd_read_at(follower->fd, follower->buffer,
                              MIN(follower->size - offset, BUFFER_SIZE), offset);

    if (size < 0)
        follower->error = (int)size;
    follower->buffer_offset = offset;
    follower->buffer_size = (size_t)MAX(size, 0);
    follower->bytes_read += BUFFER_SIZE;
}

struct cursor follower_peek(struct follower *follower, uint64_t offset, uint64_t size) {
    offset = MIN(offset, follower->size);
    size = MIN(MIN(size, FOLLOWER_PEEK_MAX), follower->size - offset);
    if (offset < follower->buffer_offset ||
        offset + size > follower->buffer_offset + follower->buffer_size)
        fill_buffer(follower, offset);

    size_t skip = offset - follower->buffer_offset;
    return cursor_over(follower->buffer + skip, MIN(size, follower->buffer_size - skip));
}

bool follower_pause(struct follower *follower, struct source_batch *batch) {
    follower->catching_up =
        follower->offset < follower->size &&
        (batch->events->len >= SOURCE_BATCH_MAX || follower->bytes_read >= BYTES_PER_READ);
    return follower->catching_up;
}

void follower_date(struct follower *follower, uint64_t end, struct code_event *event) {
    /* The file's time is that of its last write, so it dates an event that came alone. */
    bool alone = !follower->dated && end == follower->size;

    event->time = alone ? follower->modified : follower->since;
    event->time_latest = follower->until;
    follower->dated = true;
}

uint64_t follower_created(const struct follower *follower) {
    struct statx status;

    if (statx(follower->fd, "", AT_EMPTY_PATH, STATX_BTIME, &status) < 0 ||
        !(status.stx_mask & STATX_BTIME))
        return 0;
    return monotonic_of(status.stx_btime.tv_sec, status.stx_btime.tv_nsec, follower->looked);
}
