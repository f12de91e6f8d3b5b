/* Turns the JVM's spelling of names into Java's. Input is not trusted; results are new (g_free). */
#pragma once

#include "daemon/reader/memory.h"

/* One of the JVM's own short texts. If it cannot be read it is empty, and `memory` has failed. */
char *hotspot_c_string(struct memory *memory, uint64_t address);

/*
 * "java.util.Map.put(Object, Object)" from a class's internal name, a method's name and its
 * descriptor, all in modified UTF-8. NULL if they are not such.
 */
char *hotspot_method_name(const char *class, const char *method, const char *descriptor);

/* "java/util/Map.java": where a source tree has the class's file. NULL if it is not text. */
char *hotspot_source_path(const char *class, const char *file);
