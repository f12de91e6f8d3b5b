#include "daemon/runtime/dotnet/dotnet.h"

/* All of its code is walked by frame pointer here, that of on-stack replacement included. */
GBytes *dotnet_derive_unwind(const struct code *described, struct cursor code, uint64_t size) {
    return NULL;
}
