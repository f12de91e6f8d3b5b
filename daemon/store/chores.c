#include "daemon/store/chores.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "daemon/engine/job.h"
#include "daemon/store/replacement.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"

#define RESETS_PER_USER_MAX 16
#define RECHECK_NS (100 * NS_PER_MS)

struct reset {
    struct chores *chores;
    struct store_viewer viewer;
    struct profile_selection selection;
    uint64_t done_serial; /* it has been through the segments up to this one */
    uint64_t last_serial;
    int result;
    uint64_t n_deleted;
    void (*done)(void *context, int result, uint64_t n_deleted);
    void *context;
};

struct sync {
    struct profile_file file;
    int directory;
};

struct chores {
    struct ring *ring;
    GQueue resets;        /* they take turns, a segment at a time */
    GHashTable *unsynced; /* a set of serials */
    uint64_t idle_at;     /* the ring's bytes when nothing could be shrunk */
    unsigned n_answers;   /* resets whose `done` is on its way */

    /* The job. */
    bool running;
    struct sync sync;
    struct replacement replacement;
    struct entry *target; /* of the replacement, unless it has gone */
    struct reset *reset;  /* that it is a step of, or NULL if it shrinks */
    bool cancelled;
    struct profile_writer *late; /* additions to the target that wait for it to end */
};

static void start_next(struct chores *chores);

struct chores *chores_new(struct ring *ring) {
    struct chores *chores = g_new0(struct chores, 1);

    chores->ring = ring;
    chores->unsynced = g_hash_table_new(NULL, NULL);
    return chores;
}

bool chores_are_running(const struct chores *chores) {
    return chores->running || chores->n_answers;
}

void chores_sync(struct chores *chores, uint64_t serial) {
    g_hash_table_add(chores->unsynced, GSIZE_TO_POINTER(serial));
}

/* Opens the next segment that waits for a sync. Returns false if none does. */
static bool prepare_sync(struct chores *chores) {
    int dir_fd = chores->ring->dir_fd;
    GHashTableIter serials;
    void *serial;

    for (g_hash_table_iter_init(&serials, chores->unsynced);
         g_hash_table_iter_next(&serials, &serial, NULL);) {
        const struct entry *entry = ring_find(chores->ring, GPOINTER_TO_SIZE(serial));

        g_hash_table_iter_remove(&serials);
        if (entry && entry_open(dir_fd, entry, true, &chores->sync.file) == 0) {
            chores->sync.directory = openat(dir_fd, entry_directory(entry->owner).text,
                                            O_RDONLY | O_DIRECTORY | O_CLOEXEC);
            return true;
        }
    }
    return false;
}

/* Nothing could be done about a failure, and readers check what they read. */
static void run_sync(void *data) {
    struct sync *sync = &((struct chores *)data)->sync;
    int *fds[] = {&sync->file.kernel_fd, &sync->file.fd, &sync->directory};

    for (size_t i = 0; i < G_N_ELEMENTS(fds); i++) {
        if (*fds[i] >= 0)
            fsync(*fds[i]);
        fd_close(fds[i]);
    }
}

void chores_free(struct chores *chores) {
    if (!chores)
        return;
    while (prepare_sync(chores))
        run_sync(chores);
    g_hash_table_unref(chores->unsynced);
    g_free(chores);
}

static void on_job_done(void *data) {
    struct chores *chores = data;

    chores->running = false;
    start_next(chores);
}

/* Frees `appendix`. */
static int append(struct chores *chores, uint64_t serial, struct profile_writer *appendix) {
    bool fits = ring_make_room(chores->ring, profile_writer_seal(appendix));
    struct entry *entry = ring_find(chores->ring, serial);
    int result = entry ? -ENOSPC : -ENOENT;

    if (entry && fits) {
        auto_close int fd = entry_open_end(chores->ring->dir_fd, entry);

        result = fd < 0 ? fd : profile_writer_append(appendix, fd);
        entry->tail_is_sound = result == 0;
        ring_measure(chores->ring, entry);
        chores_sync(chores, serial);
    }
    profile_writer_free(appendix);
    return result;
}

int chores_append(struct chores *chores, struct entry *entry, const struct additions *additions) {
    bool waits = entry == chores->target;

    if (waits && !chores->late)
        chores->late = profile_writer_new_appendix();
    if (waits && profile_writer_pending(chores->late) > ring_segment_size(chores->ring))
        return -ENOBUFS;

    struct profile_writer *appendix = waits ? chores->late : profile_writer_new_appendix();
    additions_write(additions, appendix);
    return waits ? 0 : append(chores, entry->serial, appendix);
}

static void run_replacement(void *data) {
    replacement_run(&((struct chores *)data)->replacement);
}

static void on_replaced(void *data) {
    struct chores *chores = data;
    struct entry *target = g_steal_pointer(&chores->target);
    struct reset *reset = g_steal_pointer(&chores->reset);
    uint64_t serial = chores->replacement.next.serial;

    /* Totals have no times to tell a late name by, so they are made again once it is there. */
    if (chores->cancelled || (!reset && chores->late))
        target = NULL;
    if (target && !reset)
        target->stays_whole = true;

    int result = replacement_finish(&chores->replacement, chores->ring, target);
    if (target && result == 0 && (!reset || chores->replacement.deletes))
        chores_sync(chores, serial);
    if (target && reset) {
        reset->done_serial = serial;
        if (result == 0)
            reset->n_deleted += chores->replacement.n_deleted;
        else if (result != -EBADMSG && result != -ENOENT) /* those hold nothing to delete */
            reset->result = result;
    }
    if (chores->late)
        append(chores, serial, g_steal_pointer(&chores->late));
    on_job_done(chores);
}

static void start_replacement(struct chores *chores, struct entry *entry, struct reset *reset) {
    replacement_start(&chores->replacement, chores->ring, entry, reset ? &reset->selection : NULL);
    chores->target = entry;
    chores->reset = reset;
    chores->cancelled = false;
    chores->running = true;
    job_submit(run_replacement, on_replaced, chores);
}

void chores_cancel(struct chores *chores) {
    if (!chores->target)
        return;
    replacement_cancel(&chores->replacement, chores->ring);
    chores->cancelled = true;
}

void chores_forget(struct chores *chores, const struct entry *entry) {
    if (entry != chores->target)
        return;
    chores_cancel(chores);
    chores->target = NULL;
    g_clear_pointer(&chores->late, profile_writer_free);
}

static void run_nothing(void *data) {
}

static void on_answer(void *data) {
    g_autofree struct reset *reset = data;

    reset->chores->n_answers--;
    profile_selection_clear(&reset->selection);
    reset->done(reset->context, reset->result, reset->n_deleted);
}

/* Through a job, so that `done` never runs inside a call of the store. */
static void answer(struct reset *reset) {
    reset->chores->n_answers++;
    job_submit(run_nothing, on_answer, reset);
}

static struct entry *next_to_reset(const struct ring *ring, const struct reset *reset) {
    struct entry *entry = ring_after(ring, reset->done_serial);

    for (; entry && entry->serial <= reset->last_serial; entry = ring_after(ring, entry->serial))
        if (entry_is_selected(entry, &reset->viewer, &reset->selection))
            return entry;
    return NULL;
}

static void start_next(struct chores *chores) {
    for (struct reset *reset; !chores->running && (reset = g_queue_pop_head(&chores->resets));) {
        struct entry *entry = next_to_reset(chores->ring, reset);

        if (entry) {
            g_queue_push_tail(&chores->resets, reset);
            start_replacement(chores, entry, reset);
        } else {
            answer(reset);
        }
    }
    if (!chores->running && prepare_sync(chores)) {
        chores->running = true;
        job_submit(run_sync, on_job_done, chores);
    }
}

void chores_reset(struct chores *chores, const struct store_viewer *viewer,
                  struct profile_selection *selection,
                  void (*done)(void *context, int result, uint64_t n_deleted), void *context) {
    struct reset *reset = g_new(struct reset, 1);
    unsigned n_own = 0;

    *reset = (struct reset){.chores = chores,
                            .viewer = *viewer,
                            .selection = *selection,
                            .last_serial = chores->ring->last_serial,
                            .done = done,
                            .context = context};
    *selection = (struct profile_selection){0};
    for (const GList *link = chores->resets.head; link; link = link->next)
        n_own += ((const struct reset *)link->data)->viewer.uid == viewer->uid;
    if (n_own >= RESETS_PER_USER_MAX) {
        reset->result = -EBUSY;
        answer(reset);
        return;
    }
    g_queue_push_tail(&chores->resets, reset);
    start_next(chores);
}

uint64_t chores_tick(struct chores *chores, uint64_t now) {
    start_next(chores);

    /* Only a tick starts a shrink, so that a daemon that is stopping waits for one at most. */
    if (!chores->running && chores->idle_at != chores->ring->bytes) {
        struct entry *entry = ring_next_to_shrink(chores->ring);

        if (entry)
            start_replacement(chores, entry, NULL);
        else
            chores->idle_at = chores->ring->bytes;
    }
    return chores->running ? now + RECHECK_NS : CLOCK_NEVER;
}
