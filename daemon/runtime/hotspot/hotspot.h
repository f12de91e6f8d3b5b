/* HotSpot, the JVM of OpenJDK. */
#pragma once

#include "daemon/runtime/runtime.h"

void hotspot_read_version(const struct runtime_probe *probe, char *version, size_t size);
extern const struct runtime_reader hotspot_reader;

/* As struct runtime_reader's `attach_obstacle`. */
const char *hotspot_attach_obstacle(const struct census_order *order);
extern const struct gc_point hotspot_gc_points[];
