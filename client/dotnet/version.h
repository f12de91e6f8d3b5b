/* What turning on the code map does to each version of .NET. Versions are untrusted text. */
#pragma once

#include <stdbool.h>

/* NULL if that is safe, or else a constant clause with the reason and the next step. */
const char *version_objection(const char *version);

/* Whether its jitdump stops for good at a block of stubs, unless it lists them one by one. */
bool version_tears_dump(const char *version);
