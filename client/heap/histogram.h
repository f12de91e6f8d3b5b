/* Parses the class histogram that a JVM prints. The text is not trusted. */
#pragma once

#include <stdio.h>

#include "lib/profile/census.h"

/*
 * Adds its classes, named as in Java source, with their modules as origins. Returns 0, or -EPROTO
 * unless it ends with a total that they add up to.
 */
int histogram_read(FILE *stream, struct census_tally *tally);
