#include "daemon/counts/counts.h"

#include "daemon/counts/holding.h"
#include "daemon/counts/search.h"
#include "daemon/engine/counters.h"
#include "daemon/engine/job.h"
#include "daemon/process/tracker.h"
#include "daemon/sampler/sideband.h"
#include "lib/base/fd.h"

#define POLL_NS (LEDGER_QUARANTINE_NS / 5)
#define READ_PATIENCE_NS (10 * NS_PER_S) /* a command waits for twice that */
#define ZERO_PATIENCE_NS (60 * NS_PER_S)
/* Until a ledger is open it could be anyone's, and one user must not hold up the others for long.
 */
#define STRANGER_PATIENCE_NS (4 * NS_PER_S)
/* A process that was gone before we could open its ledger has most likely sent it. */
#define OFFER_PATIENCE_NS (500 * NS_PER_MS)

/* It is counted: the list has it until it is done, and so does each holding that it waits for. */
struct errand {
    enum counts_errand kind;
    struct store_viewer viewer;
    const struct profile_selection *selection;
    void (*done)(void *context, bool whole); /* NULL once it has been called */
    void *context;
    uint64_t deadline;
    size_t n_waiting;
    bool failed;
};

static struct {
    GHashTable *holdings; /* by inode */
    GQueue errands;
    uint64_t searching_until; /* errands wait for the search until then; 0 once it is done */
    bool unscoped;
    int directory;
    void (*tick_by)(uint64_t time);
} counts;

static void forget_readings(void *inode, void *data, void *viewer) {
    struct holding *holding = data;

    if (holding->scan && holding_is_seen_by(holding, viewer))
        holding->whole_since = 0;
}

static void finish(struct errand *errand) {
    void (*done)(void *context, bool whole) = errand->done;

    errand->done = NULL;
    g_queue_remove(&counts.errands, errand);
    if (errand->kind != COUNTS_READ)
        g_hash_table_foreach(counts.holdings, forget_readings, &errand->viewer);
    done(errand->context, !errand->failed && !errand->n_waiting);
    g_rc_box_release(errand);
}

/* `done` may start anything, so it is never called in the middle of a walk over the holdings. */
static void finish_those_due(void) {
    uint64_t now = clock_now();

    for (GList *link = counts.errands.head; link;) {
        struct errand *errand = link->data;

        link = link->next;
        if ((!errand->n_waiting && now >= counts.searching_until) || now >= errand->deadline) {
            finish(errand);
            link = counts.errands.head;
        }
    }
}

static bool concerns(const struct errand *errand, const struct holding *holding) {
    uint64_t now = clock_read(CLOCK_REALTIME);

    return errand->done && holding_is_seen_by(holding, &errand->viewer) &&
           holding_is_selected(holding, errand->selection) &&
           profile_selection_overlaps(errand->selection, (struct profile_span){now, now});
}

static bool is_overdue(const struct holding *holding) {
    return !holding->scan && clock_now() > holding->noticed + STRANGER_PATIENCE_NS;
}

static void enlist(struct holding *holding, struct errand *errand) {
    holding_note_recordings(holding);
    if (holding->scan ? !concerns(errand, holding) : is_overdue(holding))
        return;
    errand->n_waiting++;
    g_queue_push_tail(&holding->errands, g_rc_box_acquire(errand));
}

static void dismiss(struct holding *holding) {
    struct errand *errand = g_queue_pop_head(&holding->errands);

    errand->n_waiting--;
    errand->failed |= holding->serving && (holding->error || holding->unsaved);
    holding->serving = false;
    g_rc_box_release(errand);
}

static void start_pass(struct holding *holding) {
    const struct errand *errand;

    holding_note_recordings(holding);
    while ((errand = g_queue_peek_head(&holding->errands)) && !concerns(errand, holding))
        dismiss(holding);
    holding->serving = errand;
    if (errand && errand->kind != COUNTS_READ) {
        holding_pass(holding, errand->kind == COUNTS_ZERO ? SCAN_ZERO : SCAN_ERASE);
    } else if (holding->process->ended != CLOCK_NEVER) {
        holding->final = true;
        holding_pass(holding, SCAN_ALL);
    } else if (errand) {
        holding_pass(holding, holding_is_stored(holding, errand->selection->since) ? SCAN_CHANGED
                                                                                   : SCAN_ALL);
    } else if (clock_now() >= holding->next_poll) {
        holding->next_poll = clock_now() + POLL_NS;
        holding_pass(holding, SCAN_FREED);
    }
}

/* Starts what is next. Returns true if it has freed the holding, which must leave the table. */
static gboolean advance(void *inode, void *data, void *unused) {
    struct holding *holding = data;

    while (holding->errands.length && is_overdue(holding))
        dismiss(holding);
    if (holding->busy)
        return false;
    if (!holding->scan && (holding->offered >= 0 || !holding->error)) {
        holding_open(holding);
        return false;
    }
    if (!holding->scan) {
        holding->give_up = holding->give_up ?: clock_now() + OFFER_PATIENCE_NS;
        counts.tick_by(holding->give_up);
        if (clock_now() < holding->give_up)
            return false;
    } else if (!holding->error && !holding->final) {
        start_pass(holding);
        return false;
    }
    counters.events[EVENT_COUNTERS_LOST] += holding->error != 0;
    while (holding->errands.length)
        dismiss(holding);
    holding_free(holding);
    return true;
}

static void advance_one(struct holding *holding) {
    void *inode = GSIZE_TO_POINTER(holding->mapped.inode);

    if (advance(inode, holding, NULL))
        g_hash_table_remove(counts.holdings, inode);
}

static void on_idle(struct holding *holding) {
    if (holding->serving)
        dismiss(holding);
    advance_one(holding);
    finish_those_due();
}

static bool is_held(uint64_t inode) {
    return g_hash_table_contains(counts.holdings, GSIZE_TO_POINTER(inode));
}

/* It is opened on the next tick, unless its descriptor comes first. Returns it, or NULL. */
static struct holding *hold(struct process *process, uid_t uid,
                            const struct procfs_mapping *mapped) {
    struct holding *holding =
        process && !is_held(mapped->inode) ? holding_new(process, mapped, uid) : NULL;

    if (!holding)
        return NULL;
    holding->noticed = clock_now();
    g_hash_table_insert(counts.holdings, GSIZE_TO_POINTER(mapped->inode), holding);
    for (GList *link = counts.errands.head; link && counts.searching_until; link = link->next)
        enlist(holding, link->data);
    counts.tick_by(clock_now());
    return holding;
}

void counts_offer_mapping(struct process *process, const struct procfs_mapping *mapped) {
    /* Nobody's, so that a flood of them cannot use up the quota of root. */
    const uid_t unknown = (uid_t)-1;

    if (search_is_ledger(mapped->path))
        hold(process, process->identified ? process->target.uid : unknown, mapped);
}

bool counts_offer(struct process *sender, uid_t uid, int *fd) {
    g_autofree char *path = *fd < 0 ? NULL : procfs_path_of(*fd);
    struct stat file;

    if (!search_is_ledger(path) || fstat(*fd, &file) < 0)
        return false;

    struct holding *holding = g_hash_table_lookup(counts.holdings, GSIZE_TO_POINTER(file.st_ino));
    /* The record of its mapping was lost, but it is a process that we sample. */
    if (!holding && (counts.unscoped || sender->born || sender->identified))
        holding = hold(sender, uid, &(struct procfs_mapping){.inode = file.st_ino});
    /* Anyone can make a file with another's inode number. */
    if (holding && holding->process->target.pid == sender->target.pid)
        holding_offer(holding, uid, fd);
    job_close(uid, fd);
    counts.tick_by(clock_now());
    return true;
}

static void on_found(pid_t pid, uid_t uid, const struct procfs_mapping *mapped, uint64_t time) {
    sideband_drain();
    hold(tracker_get(pid, time), uid, mapped);
}

static void on_searched(void) {
    counts.searching_until = 0;
    baselines_sweep(counts.directory, is_held);
    finish_those_due();
}

void counts_init(struct store *store, const struct grant *grant, bool searches,
                 void (*tick_by)(uint64_t time)) {
    counts.holdings = g_hash_table_new(NULL, NULL);
    counts.searching_until = searches ? clock_now() + STRANGER_PATIENCE_NS : 0;
    counts.unscoped = searches && !grant->scope;
    counts.directory = grant->store;
    counts.tick_by = tick_by;
    holding_init(store, grant->store, on_idle);
    if (searches)
        search_start(grant->scope, on_found, on_searched);
}

uint64_t counts_tick(uint64_t now) {
    g_hash_table_foreach_remove(counts.holdings, advance, NULL);
    finish_those_due();
    return g_hash_table_size(counts.holdings) ? now + POLL_NS : CLOCK_NEVER;
}

static void enlist_each(void *inode, void *holding, void *errand) {
    enlist(holding, errand);
}

void counts_run(enum counts_errand kind, const struct store_viewer *viewer,
                const struct profile_selection *selection, void (*done)(void *context, bool whole),
                void *context) {
    struct errand *errand = g_rc_box_new(struct errand);

    *errand = (struct errand){
        kind, *viewer, selection,
        done, context, clock_now() + (kind == COUNTS_READ ? READ_PATIENCE_NS : ZERO_PATIENCE_NS)};
    g_queue_push_tail(&counts.errands, errand);
    g_hash_table_foreach(counts.holdings, enlist_each, errand);
    counts_tick(clock_now());
}
