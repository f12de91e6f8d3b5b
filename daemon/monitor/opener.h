/*
 * Answers the engine's requests. Paths and files are a target's, so they are hostile: nothing but
 * a regular file is ever opened, and no link is followed out of the target's root.
 */
#pragma once

#include "daemon/monitor/request.h"

/* Returns a descriptor or -errno. It may block for as long as a filesystem likes. */
int opener_open(const struct request *request, int directory);
