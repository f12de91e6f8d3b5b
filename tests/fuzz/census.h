/*
 * The steps of V8's census, which as a whole waits and reads megabytes, in the shape of a reader.
 * A note's pointer is a page of the heap, and its detail picks a window in a space's first page.
 */
#pragma once

#include "daemon/runtime/runtime.h"

#define CENSUS_READER_ID ((enum runtime_id)100)
#define CENSUS_WINDOWS 8 /* in a page */

extern const struct runtime_reader census_reader;
