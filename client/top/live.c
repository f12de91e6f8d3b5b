#include "client/top/live.h"

#include <errno.h>

#include "client/control/control.h"
#include "lib/base/clock.h"
#include "lib/base/field.h"
#include "lib/base/log.h"
#include "lib/profile/tail.h"

#define LAG_MAX_NS (5 * NS_PER_S) /* the daemon writes a sample when it is 4 s old */
#define PATIENCE_SECONDS 1        /* since keys wait meanwhile */

struct live {
    struct control *control; /* or NULL while the daemon is away */
    struct profile_selection window;
    uint64_t span;
    GHashTable *tails; /* by inode, which no other file can get while the tail holds it */
};

static GHashTable *tails_new(void) {
    return g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)profile_tail_free);
}

void live_free(struct live *live) {
    if (!live)
        return;
    g_hash_table_unref(live->tails);
    control_free(live->control);
    g_free(live);
}

/* The daemon lists segments by time alone. */
static int list(struct live *live, const char *command, uint64_t span, json_t **reply) {
    struct profile_selection recent = {.since = clock_read(CLOCK_REALTIME) - span - LAG_MAX_NS};

    return control_call(live->control, command,
                        json_pack("{so}", "selection", profile_selection_to_json(&recent)), reply,
                        NULL);
}

int live_open(const struct profile_selection *filter, struct live **live) {
    g_autoptr(Live) opened = g_new(struct live, 1);

    *opened = (struct live){.window = *filter, .tails = tails_new()};
    int result = control_open(&opened->control);
    if (result == 0)
        result = list(opened, "query", 0, NULL);
    if (result == 0)
        *live = g_steal_pointer(&opened);
    return result;
}

/* Keeps the tails of the listed segments, and no others. */
static int follow_listed(struct live *live) {
    g_autoptr(GHashTable) earlier = live->tails;

    live->tails = tails_new();
    for (;;) {
        __attribute__((cleanup(fd_parcel_close))) struct fd_parcel parcel = FD_PARCEL_EMPTY;
        json_auto_t *reply = NULL;
        struct stat about;
        void *tail;
        int result = control_call(live->control, "next", NULL, &reply, &parcel);

        if (result < 0 || field_is_true(reply, "done"))
            return result;
        if (fstat(parcel.fds[0], &about) < 0)
            return log_fail(-errno, "cannot read a segment of the store: %s", g_strerror(errno));
        if (!g_hash_table_steal_extended(earlier, GSIZE_TO_POINTER(about.st_ino), NULL, &tail))
            tail = profile_tail_new(
                (struct profile_file){fd_take(&parcel.fds[0]), fd_take(&parcel.fds[1])},
                &live->window);
        g_hash_table_insert(live->tails, GSIZE_TO_POINTER(about.st_ino), tail);
    }
}

static int advance(struct live *live, uint64_t span) {
    json_auto_t *reply = NULL;
    int result = list(live, "peek", span, &reply);

    if (result < 0)
        return result;

    uint64_t now = clock_read(CLOCK_REALTIME);
    uint64_t stored = (uint64_t)field_number(reply, "stored_until_ns");
    uint64_t until = MAX(stored, now - LAG_MAX_NS);
    /* The difference between two clocks is never read quite the same. */
    if (span == live->span && until + NS_PER_MS - live->window.until < 2 * NS_PER_MS)
        return false;
    if (span > live->span)
        g_hash_table_remove_all(live->tails);
    result = follow_listed(live);
    if (result < 0)
        return result;
    live->span = span;
    live->window.since = until - span;
    live->window.until = until;
    return true;
}

int live_advance(struct live *live, uint64_t span) {
    int result = live->control ? 0 : control_open(&live->control);

    if (result < 0)
        return result;
    /* There is nothing to show before the first answer, so that one is worth waiting for. */
    if (live->span)
        control_hurry(live->control, PATIENCE_SECONDS);
    result = advance(live, span);
    if (result < 0) {
        g_clear_pointer(&live->control, control_free);
        live->window.until = 0;
    }
    return result;
}

uint64_t live_until(const struct live *live) {
    return live->window.until;
}

void live_read(struct live *live, const struct profile_visitor *visitor) {
    GHashTableIter iterator;
    void *tail;

    g_hash_table_iter_init(&iterator, live->tails);
    while (g_hash_table_iter_next(&iterator, NULL, &tail)) {
        int result = profile_tail_read(tail, visitor);

        if (result < 0)
            log_line("warning: part of a segment of the store is left out: %s",
                     result == -EBADMSG ? "it is damaged" : g_strerror(-result));
    }
}
