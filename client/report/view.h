/* jitprof-report on the samples of one selection. */
#pragma once

#include "client/command/selection.h"
#include "client/render/request.h"

/* Returns an exit status. */
int samples_report(const struct selection *selection, const struct request *request);
