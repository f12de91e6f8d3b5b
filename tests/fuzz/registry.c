/* A libjitprof registry. Its ring goes on as zeros, as the sparse file does. */
#include <unistd.h>

#include "agents/libjitprof/layout.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    int fd = fuzz_file(data, size);
    struct source *source = registry_source_new(fd, size % 2 ? UINT64_C(1) << 62 : 0);

    g_assert_true(ftruncate(fd, (off_t)size + 4 * (off_t)REGISTRY_RING_OFFSET) == 0);
    fuzz_catch_up(source);
    fuzz_catch_up(source);
    source->free(source);
    return 0;
}
