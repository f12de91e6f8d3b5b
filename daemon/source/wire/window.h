/*
 * Copies the header and entries out of a registry while its process goes on writing. The file is
 * hostile, so it is read and never mapped. A window borrows its descriptor and lasts for one read.
 */
#pragma once

#include <stddef.h>

#include "agents/libjitprof/layout.h"

struct window {
    int fd;
    uint64_t ring_size;
    uint64_t salt;
    uint64_t position; /* of the first byte held */
    size_t size;
    uint8_t *copies; /* the same bytes twice, one read after the other */
    uint64_t bytes_read;
};

struct window_entry {
    enum registry_kind kind;
    uint64_t size;      /* how far on the next entry may start */
    const void *record; /* good until the next call */
    size_t record_size;
};

/* Returns 0, -EAGAIN if a checkpoint was published meanwhile, or -errno if the file is no good. */
int window_read_header(int fd, struct registry_header *header);

struct window window_over(int fd, const struct registry_header *header);
void window_clear(struct window *window);

/*
 * Finds what is at `position`, which must be aligned and before `end`. Returns 0, -ESTALE if those
 * bytes have been reclaimed, -EBADMSG for an entry of impossible size (only entry->size is then
 * set), or another -errno if the file is no good.
 */
int window_entry(struct window *window, uint64_t position, uint64_t end,
                 struct window_entry *entry);
