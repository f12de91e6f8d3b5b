#include "lib/profile/model.h"

#include <string.h>
#include <xxhash.h>

uint64_t profile_machine(const struct profile_process *process) {
    const char *host = process->host ?: "";

    return XXH3_64bits_withSeed(host, strlen(host),
                                XXH3_64bits(process->boot_id, sizeof(process->boot_id)));
}
