/*
 * A ledger of block counters, without the unused part of its log: its header and the start of the
 * log, then the units from the first tally on.
 */
#include <unistd.h>

#include "daemon/counts/scan.h"
#include "lib/base/fd.h"
#include "tests/fuzz/fuzz.h"

#define STEPS_MAX 8

static void pass(struct scan *scan, enum scan_mode mode) {
    g_autoptr(GArray) readings = readings_new();
    struct scan_batch batch = {readings};
    int result = scan_start(scan, mode, &batch);

    for (int i = 0; result == 0 && i < STEPS_MAX && (!i || batch.more); i++)
        result = scan_step(scan, &batch);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    if (size < LEDGER_UNIT)
        return 0;

    int fd = fuzz_file(data, LEDGER_UNIT);
    lseek(fd, LEDGER_FIRST_TALLY * LEDGER_UNIT, SEEK_SET);
    g_assert_true(fd_write_all(fd, data + LEDGER_UNIT, size - LEDGER_UNIT) == 0);

    struct scan *scan = scan_new(fd, -1);
    for (enum scan_mode mode = SCAN_FREED; scan && mode <= SCAN_ERASE; mode++) {
        pass(scan, mode);
        pass(scan, SCAN_ALL);
    }
    scan_free(scan);
    return 0;
}
