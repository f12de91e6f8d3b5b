/* jitprof-report --heap. What fails is logged. */
#pragma once

#include "client/command/selection.h"
#include "client/render/request.h"

/* Returns an exit status. */
int heap_report(const struct selection *selection, const struct request *request);
