#include "client/control/recording.h"

#include "lib/base/field.h"
#include "lib/base/options.h"
#include "lib/control/message.h"
#include "lib/control/wants.h"

static struct {
    const char *option;
    unsigned bit;
    const char *help;
    gboolean given;
} wants[] = {
    {"gc", WANT_GC, "Record garbage collections"},
    {"alloc", WANT_ALLOC, "Sample allocations"},
    {"off-cpu", WANT_OFF_CPU, "Record where threads block, and for how long"},
    {"heap", WANT_HEAP, "Record the classes and pages of a collector that uses libjitprof"},
    {"marking", WANT_MARKING, "Record what such a collector marks, and what retains it"},
};

void recording_add_options(GOptionContext *context) {
    for (size_t i = 0; i < G_N_ELEMENTS(wants); i++) {
        const GOptionEntry entries[] = {
            {wants[i].option, 0, 0, G_OPTION_ARG_NONE, &wants[i].given, wants[i].help}, {0}};

        options_add(context, entries);
    }
}

unsigned recording_wanted(void) {
    unsigned wanted = 0;

    for (size_t i = 0; i < G_N_ELEMENTS(wants); i++)
        wanted |= wants[i].given ? wants[i].bit : 0;
    return wanted;
}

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

    return (uint64_t)field_number(recording, "id");
}

bool recording_found_libjitprof(const json_t *found) {
    const json_t *sources = json_object_get(found, "names");

    for (size_t i = 0; i < json_array_size(sources); i++)
        if (g_strcmp0(json_string_value(json_array_get(sources, i)), "libjitprof") == 0)
            return true;
    return false;
}
