#include "client/control/recording.h"

#include "lib/base/options.h"
#include "lib/control/message.h"

/* The daemon's limit, checked here so that wrong usage starts no private one. */

int recording_parse_frequency(const char *text, uint32_t *frequency) {
    *frequency = RECORDING_FREQUENCY;
    return text ? options_number("-F", text, 1, MESSAGE_FREQUENCY_MAX, frequency) : 0;
}

int recording_start(struct control *control, const struct recording_request *request,
                    json_t **reply) {
    json_t *pids = json_array();

    for (size_t i = 0; i < request->n_pids; i++)
        json_array_append_new(pids, json_integer(request->pids[i]));

    json_t *arguments =
        json_pack("{s:o, s:I, s:I, s:b, s:b, s:i}", "pids", pids, "frequency",
                  (json_int_t)request->frequency, "seconds", (json_int_t)request->seconds, "tied",
                  request->tied, "inspect", request->inspect, "kinds", (int)request->kinds);
    return control_call(control, "attach", arguments, reply, NULL);
}

uint64_t recording_id(const json_t *reply) {
    const json_t *recording = json_object_get(reply, "recording");

    return (uint64_t)json_integer_value(json_object_get(recording, "id"));
}
