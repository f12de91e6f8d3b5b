/* The part of jitprof-report's command line that asks for a comparison. */
#pragma once

#include "client/command/selection.h"
#include "client/render/request.h"

/* Start it zeroed. It owns its members, but `baseline` only borrows. */
struct diff_request {
    struct selection baseline;
    double scale;     /* as diff_finish() takes it */
    char **baselines; /* as given, or NULL if nothing is to be compared */
    char *typed_scale;
};

/* Call before options_parse(). */
void diff_request_add_options(struct diff_request *diff, GOptionContext *context);

/*
 * Call last. It gives `current` a default range of times if the baseline is one. On wrong usage it
 * logs the cause and returns -EINVAL.
 */
int diff_request_finish(struct diff_request *diff, struct selection *current,
                        const struct request *request);

void diff_request_clear(struct diff_request *diff);

#define auto_diff_request __attribute__((cleanup(diff_request_clear)))
