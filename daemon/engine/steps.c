#include "daemon/engine/steps.h"

#include <glib.h>

#include "lib/base/clock.h"

#define EARLIER_MAX 64

/* The wall clock was that far ahead of the monotonic one, at most until then. */
struct era {
    uint64_t offset;
    uint64_t until;
};

static uint64_t present;
static struct era earlier[EARLIER_MAX]; /* the latest first */

void steps_look(void) {
    uint64_t offset = clock_wall_offset();

    if (present && offset > present + CLOCK_FILE_LAG) {
        memmove(earlier + 1, earlier, sizeof(earlier) - sizeof(*earlier));
        earlier[0] = (struct era){present, clock_now()};
    }
    present = offset;
}

uint64_t steps_since(uint64_t time) {
    steps_look();

    uint64_t offset = present;
    for (size_t i = 0; i < EARLIER_MAX && earlier[i].until > time; i++)
        offset = MIN(offset, earlier[i].offset);
    return present - offset;
}
