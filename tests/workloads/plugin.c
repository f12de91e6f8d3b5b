#include "tests/workloads/plugin.h"

#include "tests/workloads/spin.h"

void plugin_nothing(void) {
}

static FRAME void PLUGIN_WORK(double seconds) {
    char locals[PLUGIN_FRAME_BYTES] = {0};

    spin(seconds);
    __asm__ volatile("" : : "r"(locals) : "memory");
}

void plugin_run(double seconds) {
    PLUGIN_WORK(seconds);
    KEEP_FRAME();
}
