/*
 * Finds out where the collector can reach a JVM's threads, and the heap frames of virtual ones.
 * Memory is not trusted. Both return false while the JVM is starting, and leave zeros for what this
 * build does not tell, since stacks can be walked without it.
 */
#pragma once

#include "daemon/runtime/hotspot/vm.h"

bool hotspot_describe_threads(struct hotspot_layout *layout, struct hotspot_tables *tables,
                              struct memory *memory);
bool hotspot_describe_chunks(struct hotspot_vm *vm, struct hotspot_tables *tables,
                             struct memory *memory);
