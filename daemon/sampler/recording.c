#include "daemon/sampler/recording.h"

#include <bpf/bpf.h>
#include <signal.h>

#include "bpf/collector.skel.h"
#include "daemon/engine/quota.h"
#include "daemon/offcpu/off_cpu.h"
#include "daemon/probe/program.h"
#include "daemon/process/owner.h"
#include "daemon/process/tracker.h"
#include "daemon/sampler/peek.h"

#define SLOTS 64
#define SLOTS_FOR_ROOT 8
#define BIT(slot) (UINT64_C(1) << (slot))
#define ROLL_CALL_NS NS_PER_S
#define ANCESTORS_MAX 64

/* A slot keeps its recording after the end, for the samples still in the ring. */
static struct {
    int targets;
    struct recording *slots[SLOTS];
    struct charge charges[SLOTS];
    int last_slot;
    uint64_t last_id;
    uint64_t next_roll_call;
    GHashTable *latest;
} recordings;

#define LIVE (sampler_control()->recordings)
#define FOR_EACH_SLOT(slot, mask)                                                                  \
    for (uint64_t left = (mask), slot; left && ((slot) = __builtin_ctzll(left), true);             \
         left &= left - 1)

static void clear_recording(void *recording) {
    g_array_unref(((struct recording *)recording)->pids);
}

static void unref_recording(void *recording) {
    if (recording)
        g_rc_box_release_full(recording, clear_recording);
}

void recording_init(const struct grant *grant) {
    recordings.targets = bpf_map__fd(grant->collector->maps.targets);
    recordings.latest = g_hash_table_new_full(NULL, NULL, NULL, unref_recording);
}

static uint64_t highest_frequency(uint64_t mask) {
    uint64_t highest = 0;

    FOR_EACH_SLOT (slot, mask)
        highest = MAX(highest, recordings.slots[slot]->frequency);
    return highest;
}

unsigned recording_kinds(uint64_t mask) {
    unsigned kinds = 0;

    FOR_EACH_SLOT (slot, mask)
        kinds |= recordings.slots[slot]->kinds;
    return kinds;
}

uint64_t recording_live(void) {
    return LIVE;
}

uint64_t recording_select(uint64_t mask, unsigned kinds, uint64_t time) {
    FOR_EACH_SLOT (slot, mask) {
        const struct recording *recording = recordings.slots[slot];

        if ((kinds && !(recording->kinds & kinds)) ||
            (time && (time < recording->start || time > recording->end)))
            mask &= ~BIT(slot);
    }
    return mask;
}

static struct collector_target target_of(pid_t pid) {
    struct collector_target target = {0};

    bpf_map_lookup_elem(recordings.targets, &pid, &target);
    return target;
}

uint64_t recording_mask(pid_t pid) {
    return target_of(pid).recordings & LIVE;
}

/* With those that are withheld. */
static uint64_t whole_mask(pid_t pid) {
    struct collector_target target = target_of(pid);

    return (target.recordings | target.withheld) & LIVE;
}

static int set_mask(pid_t pid, uint64_t whole, uint64_t withheld) {
    uint64_t mask = whole & ~withheld;
    uint64_t frequency = highest_frequency(mask);
    struct collector_target target = {mask, frequency ? NS_PER_S / frequency : 0,
                                      recording_kinds(mask), whole & withheld};

    return whole ? bpf_map_update_elem(recordings.targets, &pid, &target, BPF_ANY)
                 : bpf_map_delete_elem(recordings.targets, &pid);
}

static GArray *list_targets(void) {
    GArray *pids = g_array_new(FALSE, FALSE, sizeof(pid_t));
    pid_t pid = 0;

    while (pids->len < COLLECTOR_PROCESSES_MAX &&
           bpf_map_get_next_key(recordings.targets, pids->len ? &pid : NULL, &pid) == 0)
        g_array_append_val(pids, pid);
    return pids;
}

bool recording_wants(pid_t pid, enum profile_kind kind) {
    return recording_kinds(recording_mask(pid)) >> kind & 1;
}

void recording_each_wanting(enum profile_kind kind, void (*visit)(pid_t pid)) {
    g_autoptr(GArray) pids = recording_kinds(LIVE) >> kind & 1 ? list_targets() : NULL;

    for (guint i = 0; pids && i < pids->len; i++)
        if (recording_wants(g_array_index(pids, pid_t, i), kind))
            visit(g_array_index(pids, pid_t, i));
}

static bool descends_from(pid_t pid, pid_t ancestor) {
    for (int i = 0; i < ANCESTORS_MAX && pid != ancestor; i++) {
        const struct process *process = tracker_find(pid);

        if (!process)
            return false;
        pid = process->target.parent;
    }
    return pid == ancestor;
}

/*
 * Clears the bits of ended recordings, and `leaving` from `family` and its descendants, and drops
 * the processes that have gone. Returns the bits that are still in use.
 */
static uint64_t revise_targets(pid_t family, uint64_t leaving) {
    g_autoptr(GArray) pids = list_targets();
    uint64_t in_use = 0;

    for (guint i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);
        struct collector_target target = target_of(pid);
        uint64_t mask = (target.recordings | target.withheld) & LIVE;

        if (leaving && descends_from(pid, family))
            mask &= ~leaving;
        if (kill(pid, 0) < 0 && errno == ESRCH)
            mask = 0;
        if (mask != (target.recordings | target.withheld))
            set_mask(pid, mask, target.withheld);
        in_use |= mask;
    }
    return in_use;
}

static void end_slots(uint64_t mask) {
    if (!mask)
        return;
    FOR_EACH_SLOT (slot, mask) {
        recordings.slots[slot]->live = false;
        recordings.slots[slot]->end = clock_now();
        quota_refund(&recordings.charges[slot]);
    }
    LIVE &= ~mask;
    revise_targets(0, 0);
    sampler_set_recording_frequency(highest_frequency(LIVE));
    program_review();
    off_cpu_review();
}

static uint64_t slots_of(uid_t uid) {
    uint64_t mask = 0;

    FOR_EACH_SLOT (slot, LIVE)
        mask |= recordings.slots[slot]->uid == uid ? BIT(slot) : 0;
    return mask;
}

void recording_confine(pid_t pid, uid_t owner) {
    uint64_t of_users = LIVE & ~slots_of(0);

    if (!of_users)
        return;

    struct collector_target target = target_of(pid);
    uint64_t whole = (target.recordings | target.withheld) & LIVE;
    uint64_t forbidden = whole & of_users & ~slots_of(quota_payer(owner));

    if (forbidden != (target.withheld & LIVE))
        set_mask(pid, whole, forbidden);
}

void recording_note_exec(pid_t pid) {
    struct collector_sample now;

    if (LIVE & ~slots_of(0) && target_of(pid).withheld & LIVE && peek_describe(pid, &now))
        recording_confine(pid, owner_of_sample(&now));
}

static uint64_t timed_slots(void) {
    uint64_t mask = 0;

    FOR_EACH_SLOT (slot, LIVE)
        mask |= recordings.slots[slot]->end != CLOCK_NEVER ? BIT(slot) : 0;
    return mask;
}

static bool leave(pid_t pid, uint64_t slots) {
    uint64_t leaving = whole_mask(pid) & slots;

    if (!leaving)
        return false;
    end_slots(leaving & ~revise_targets(pid, leaving));
    FOR_EACH_SLOT (slot, leaving & LIVE) {
        GArray *pids = recordings.slots[slot]->pids;

        for (guint i = pids->len; i-- > 0;)
            if (g_array_index(pids, pid_t, i) == pid)
                g_array_remove_index(pids, i);
    }
    off_cpu_review();
    return true;
}

static int free_slot(uid_t uid) {
    if (uid != 0 && __builtin_popcountll(LIVE) >= SLOTS - SLOTS_FOR_ROOT)
        return -1;
    for (int i = 1; i <= SLOTS; i++)
        if (!(LIVE & BIT((recordings.last_slot + i) % SLOTS)))
            return (recordings.last_slot + i) % SLOTS;
    return -1;
}

int recording_start(uid_t uid, const GArray *pids, uint64_t frequency, unsigned kinds, uint64_t end,
                    const struct recording **started) {
    for (guint i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);

        if (end != CLOCK_NEVER)
            leave(pid, slots_of(uid) & timed_slots());
        if (__builtin_popcountll(whole_mask(pid)) >= PROFILE_RECORDINGS_MAX)
            return -EDQUOT;
    }

    int slot = free_slot(uid);
    if (slot < 0 || !quota_set(&recordings.charges[slot], uid, QUOTA_RECORDINGS, uid != 0))
        return -EDQUOT;

    recordings.last_id = MAX(recordings.last_id + 1, clock_read(CLOCK_REALTIME) / NS_PER_US);
    struct recording recording = {recordings.last_id, uid, frequency, kinds,
                                  clock_now(),        end, true,      g_array_copy((GArray *)pids)};

    /* A fork may have copied this bit just as its last recording ended. */
    revise_targets(0, 0);
    unref_recording(recordings.slots[slot]);
    *started = recordings.slots[slot] = g_rc_box_dup(sizeof(recording), &recording);
    recordings.last_slot = slot;
    g_hash_table_insert(recordings.latest, GUINT_TO_POINTER(uid),
                        g_rc_box_acquire(recordings.slots[slot]));

    LIVE |= BIT(slot);
    sampler_set_recording_frequency(highest_frequency(LIVE));
    for (guint i = 0; i < pids->len; i++) {
        pid_t pid = g_array_index(pids, pid_t, i);

        if (set_mask(pid, whole_mask(pid) | BIT(slot), target_of(pid).withheld) < 0) {
            end_slots(BIT(slot));
            return -EDQUOT;
        }
    }
    off_cpu_review();
    return 0;
}

bool recording_end(uid_t uid, uint64_t id) {
    uint64_t mask = 0;

    FOR_EACH_SLOT (slot, uid ? slots_of(uid) : LIVE)
        mask |= recordings.slots[slot]->id == id ? BIT(slot) : 0;
    end_slots(mask);
    return mask;
}

bool recording_detach(uid_t uid, pid_t pid) {
    return leave(pid, uid ? slots_of(uid) : LIVE);
}

bool recording_is_attached(uid_t uid, pid_t pid) {
    return whole_mask(pid) & slots_of(uid) & timed_slots();
}

const struct recording *recording_latest(uid_t uid) {
    return g_hash_table_lookup(recordings.latest, GUINT_TO_POINTER(uid));
}

void recording_each_live(void (*visit)(void *context, const struct recording *recording),
                         void *context) {
    FOR_EACH_SLOT (slot, LIVE)
        visit(context, recordings.slots[slot]);
}

void recording_identify(uint64_t mask, uint64_t ids[PROFILE_RECORDINGS_MAX]) {
    size_t count = 0;

    FOR_EACH_SLOT (slot, mask) {
        if (count < PROFILE_RECORDINGS_MAX)
            ids[count++] = recordings.slots[slot]->id;
    }
}

uint64_t recording_tick(uint64_t now) {
    uint64_t over = 0;

    if (LIVE && now >= recordings.next_roll_call) {
        over = timed_slots() & ~revise_targets(0, 0);
        recordings.next_roll_call = now + ROLL_CALL_NS;
    }

    uint64_t next = recordings.next_roll_call;
    FOR_EACH_SLOT (slot, LIVE) {
        if (recordings.slots[slot]->end <= now)
            over |= BIT(slot);
        else
            next = MIN(next, recordings.slots[slot]->end);
    }
    end_slots(over);
    return LIVE ? next : CLOCK_NEVER;
}
