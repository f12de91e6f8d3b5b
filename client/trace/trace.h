/* `jitprof-report --format trace`: Chrome's trace events, as docs/export.md has them. */
#pragma once

#include "client/command/selection.h"
#include "client/render/request.h"

/* Returns the exit status. What fails is logged. */
int trace_report(const struct selection *selection, const struct request *request);
