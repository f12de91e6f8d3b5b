/* What /proc shows of .NET in a process. */
#pragma once

#include "client/target/target.h"

enum target_state {
    TARGET_NOT_DOTNET,
    TARGET_STARTING,
    TARGET_RUNNING,
};

enum target_state target_state(const struct target *target);

/* The runtime's setting `name`, under either of its prefixes, or NULL. */
const char *target_setting(const struct target *target, const char *name);

/* An O_PATH descriptor for the socket that this process listens on, or -errno. */
int target_find_socket(const struct target *target);
