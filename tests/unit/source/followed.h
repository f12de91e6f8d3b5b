/* The fixture of the readers' tests: a file to write, a source on it, and all that it has read. */
#pragma once

#include "daemon/source/source.h"

struct followed {
    int fd;
    char *path;
    struct source *source;
    GArray *events;
    uint64_t malformed;
    unsigned reads;
    bool stale;
};

extern struct followed followed;

/* Each starts afresh, on a file that is empty but for what an earlier process has left. */
void follow_perfmap(const char *stale);
void follow_jitdump(void);
void followed_close(void);

void followed_append(const void *data, size_t size);
void followed_print(const char *format, ...) G_GNUC_PRINTF(1, 2);
void followed_truncate(void);
void followed_set_mtime(uint64_t monotonic_time);

/* One read, whose result it returns. */
int followed_read(bool *more);
int followed_catch_up(void);

const struct code_event *followed_event(size_t index);

/* The events so far, without times: "1000+40 name;" or "1000>2000;" each. Freed with g_free(). */
char *followed_summary(void);

/* Catches up, and checks the summary. */
void followed_expect(const char *summary);

/* Appends in random pieces, with a catching-up after each. Stops at an error, and returns it. */
int followed_append_in_pieces(GRand *random, const void *data, size_t size, int32_t piece_max);

/* Checks what event.h promises of every event. */
void followed_check_events(void);
