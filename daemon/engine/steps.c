#include "daemon/engine/steps.h"

#include <glib.h>
#include <stdlib.h>

#include "lib/base/clock.h"

#define ERAS_MAX 64
#define LAG ((int64_t)CLOCK_FILE_LAG)
/* A file server's clock may be a little ahead of ours. */
#define SKEW ((int64_t)(2 * NS_PER_S))

/* A stretch with no step. It reaches to the looks on either side, so neighbours overlap. */
struct era {
    int64_t from;
    int64_t until;
    /* How far the wall clock, and the time since boot, were ahead of the monotonic clock. */
    int64_t offset;
    int64_t suspended;
};

static GMutex lock;
static struct era eras[ERAS_MAX]; /* the latest first */
static size_t n_eras;

static void note(uint64_t now, uint64_t since_boot, uint64_t wall) {
    struct era next = {eras[0].until, (int64_t)now, (int64_t)(wall - now),
                       (int64_t)(since_boot - now)};

    eras[0].until = next.until;
    if (n_eras && llabs(next.offset - eras[0].offset) <= LAG)
        return;
    memmove(eras + 1, eras, sizeof(eras) - sizeof(*eras));
    eras[0] = next;
    n_eras = MIN(n_eras + 1, ERAS_MAX);
}

void steps_note(uint64_t now, uint64_t since_boot, uint64_t wall) {
    g_mutex_lock(&lock);
    note(now, since_boot, wall);
    g_mutex_unlock(&lock);
}

void steps_look(void) {
    uint64_t now, since_boot, wall;

    g_mutex_lock(&lock);
    /* A wait between the readings would pass for a step. */
    do {
        now = clock_now();
        since_boot = clock_read(CLOCK_BOOTTIME);
        wall = clock_read(CLOCK_REALTIME);
    } while (clock_now() - now > CLOCK_FILE_LAG / 4);
    note(now, since_boot, wall);
    g_mutex_unlock(&lock);
}

int64_t steps_from_boot(uint64_t since_boot) {
    int64_t time = 0;

    g_mutex_lock(&lock);
    for (size_t i = 0; i < n_eras; i++) {
        time = (int64_t)since_boot - eras[i].suspended;
        if (time >= eras[i].from)
            break;
    }
    g_mutex_unlock(&lock);
    return time;
}

bool steps_written_since(uint64_t wall, int64_t start) {
    bool since = false, before = false;

    g_mutex_lock(&lock);
    for (size_t i = 0; i < n_eras; i++) {
        /* The file's owner can set any time. */
        __int128 written = (__int128)wall - eras[i].offset;
        bool is_oldest = i + 1 == n_eras;

        if (written > eras[i].until + (i ? 0 : SKEW) ||
            (!is_oldest && written + LAG < eras[i].from))
            continue;
        since |= written + LAG >= start;
        /* Not before boot, or setting back a clock that booted wrong would cast doubt for hours. */
        before |= written + LAG < start && written >= 0;
    }
    g_mutex_unlock(&lock);
    return since && !before;
}
