/* What comes on the socket from a runtime. */
#include "daemon/source/wire/wire.h"
#include "lib/base/clock.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    g_autoptr(GArray) events = code_events_new();
    const char *problem = NULL;
    bool registry;
    ssize_t taken;

    while ((taken = wire_decode(data, size, clock_now(), events, &registry, &problem)) > 0) {
        g_assert_true((size_t)taken <= size);
        if (wire_is_report(data))
            fuzz_check_report(data, (size_t)taken);
        data += taken;
        size -= (size_t)taken;
    }
    g_assert_true((taken < 0) == (problem != NULL));
    fuzz_check_events(events);
    return 0;
}
