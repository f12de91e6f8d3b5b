/* HotSpot, the JVM of OpenJDK. */
#pragma once

#include "daemon/runtime/runtime.h"

extern const struct runtime hotspot_runtime;
