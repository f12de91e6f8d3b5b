/* What turning on the code map does to each version of .NET. Versions are untrusted text. */
#pragma once

#include <stdbool.h>

/* NULL if that is safe, or else a constant clause with the reason and the next step. */
const char *version_objection(const char *text);

/* Whether its jitdump may stop for good when the runtime allocates a block of stubs. */
bool version_tears_dump(const char *text);
