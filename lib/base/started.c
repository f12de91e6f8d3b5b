#include "lib/base/started.h"

#include <glib.h>
#include <string.h>
#include <unistd.h>

#include "lib/base/clock.h"

static uint64_t tick_ns(void) {
    return NS_PER_S / (uint64_t)sysconf(_SC_CLK_TCK);
}

uint64_t started_from_stat(const char *stat) {
    const int fields_after_name = 20;
    const char *field = stat ? strrchr(stat, ')') : NULL;

    for (int i = 0; field && i < fields_after_name; i++)
        field = strchr(field + 1, ' ');
    return field ? g_ascii_strtoull(field, NULL, 10) * tick_ns() : 0;
}

uint64_t started_tick(uint64_t ns) {
    return ns / tick_ns();
}

bool started_together(uint64_t a_ns, uint64_t b_ns) {
    return started_tick(a_ns) == started_tick(b_ns);
}
