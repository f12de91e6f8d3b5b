#include "lib/profile/model.h"

#include <string.h>
#include <xxhash.h>

#include "lib/base/started.h"

uint64_t profile_machine(const struct profile_process *process) {
    const char *host = process->host ?: "";

    return XXH3_64bits_withSeed(host, strlen(host),
                                XXH3_64bits(process->boot_id, sizeof(process->boot_id)));
}

uint64_t profile_process_key(const struct profile_process *process) {
    const uint64_t parts[] = {profile_machine(process), process->pid,
                              started_tick(process->start_ns)};

    return XXH3_64bits(parts, sizeof(parts));
}
