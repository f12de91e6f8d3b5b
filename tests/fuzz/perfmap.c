/* A perf map, and through its names the grammar of every runtime. */
#include "tests/fuzz/fuzz.h"

static struct source *follow(int fd) {
    return perfmap_source_new(fd, 0);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    fuzz_follow(follow, data, size);
    return 0;
}
