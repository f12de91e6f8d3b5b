/*
 * Follows a hostile file as it grows: what is new, when it arrived, and whether the file is still
 * the one that was being read. A reader of a format embeds a follower and supplies `parse`.
 *
 * A catching-up is the work of parsing all that the file held at one look. It may take several
 * reads, each of bounded time, and all that it finds shares one window of time.
 */
#pragma once

#include <sys/stat.h>

#include "daemon/source/source.h"
#include "lib/base/cursor.h"

#define FOLLOWER_PEEK_MAX 32768

struct follower {
    struct source source;
    /* Consumes from `offset` on, until follower_pause() or a lack of bytes. Returns 0 or -errno. */
    int (*parse)(struct follower *follower, struct source_batch *batch);
    int fd;
    uint64_t offset; /* goes back to 0 if the file is rewritten */
    uint64_t size;   /* at the last look */
    uint64_t looked;
    bool stale; /* bytes have been skipped, and no read has said so yet */

    /* The latest growth came between `since` and `until`. Its last write was about `modified`. */
    uint64_t since;
    uint64_t until;
    uint64_t modified;
    bool dated; /* an event has been dated in that window */

    bool catching_up;
    uint64_t fingerprint; /* of the first `size` bytes */

    /* These last for one read, so that an idle source holds no buffer. */
    uint8_t *buffer;
    uint64_t buffer_offset;
    size_t buffer_size;
    size_t bytes_read;
    int error;
};

/* Allocates `size` zeroed bytes that start with a follower, which takes over `fd`. */
void *follower_new(size_t size, int fd, int (*parse)(struct follower *, struct source_batch *));

/* Before the first read: takes the first `size` bytes as read already. */
void follower_skip_stale(struct follower *follower, uint64_t size);

/*
 * The bytes at `offset`, valid until the next peek. There are fewer than `size`, or than
 * FOLLOWER_PEEK_MAX, only at the end of the file or after an error, which the follower reports.
 */
struct cursor follower_peek(struct follower *follower, uint64_t offset, uint64_t size);

/* Whether this read has done enough, and parsing should go on in the next. */
bool follower_pause(struct follower *follower, struct source_batch *batch);

/* Dates by its arrival an event whose last byte lies just before `end`. */
void follower_date(struct follower *follower, uint64_t end, struct code_event *event);

/* Whether the file has been removed and emptied, which ends all of the code that it named. */
bool follower_is_withdrawn(const struct stat *file);

/* When the file was created, or 0 if its file system does not say. */
uint64_t follower_created(const struct follower *follower);
