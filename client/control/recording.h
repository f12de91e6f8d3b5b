/* Starting a recording, as jitprof-attach and jitprof-run do. */
#pragma once

#include <stdint.h>

#include "client/control/control.h"

#define RECORDING_FREQUENCY 999

struct recording_request {
    const uint32_t *pids;
    size_t n_pids;
    uint32_t frequency;
    unsigned kinds;   /* a bit for each enum profile_kind that is wanted beside CPU samples */
    uint32_t seconds; /* 0 is no limit */
    bool tied;        /* it ends when the connection closes */
    bool inspect;     /* the reply says what was found in each process */
};

/* The -F option, which leaves its argument in *text (g_free). */
#define RECORDING_FREQUENCY_OPTION(text)                                                           \
    {                                                                                              \
        "frequency", 'F', 0, G_OPTION_ARG_FILENAME, (text),                                        \
            "Samples per second of CPU time (" G_STRINGIFY(RECORDING_FREQUENCY) ")", "HZ"          \
    }

/* `text` may be NULL for the default. Fails as options_number() does. */
int recording_parse_frequency(const char *text, uint32_t *frequency);

/* Sends "attach". `reply` and failures are as in control_call(). */
int recording_start(struct control *control, const struct recording_request *request,
                    json_t **reply);

/* The id of the recording in such a reply. */
uint64_t recording_id(const json_t *reply);
