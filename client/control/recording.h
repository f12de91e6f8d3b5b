/* Starting a recording, as jitprof-attach and jitprof-run do. */
#pragma once

#include <glib.h>
#include <stdint.h>

#include "client/control/control.h"

#define RECORDING_FREQUENCY 999

struct recording_request {
    const uint32_t *pids;
    size_t n_pids;
    uint32_t frequency;
    unsigned kinds;   /* what is wanted beside CPU samples: see lib/control/wants.h */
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

/* Adds the options that ask for more than CPU samples. */
void recording_add_options(GOptionContext *context);

/* What they came to, once parsed, as a request's `kinds`. */
unsigned recording_wanted(void);

/* `text` may be NULL for the default. Fails as options_number() does. */
int recording_parse_frequency(const char *text, uint32_t *frequency);

/* Sends "attach". `reply` and failures are as in control_call(). */
int recording_start(struct control *control, const struct recording_request *request,
                    json_t **reply);

/* The id of the recording in such a reply. */
uint64_t recording_id(const json_t *reply);

/* Whether a FOUND process has called the library. */
bool recording_found_libjitprof(const json_t *found);
