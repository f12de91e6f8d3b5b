/* The part of jitprof-report's command line that says what to show, and how. */
#pragma once

#include "client/render/render.h"
#include "client/render/sink.h"

#define TRACE_CATEGORY "gc"

/* Start it zeroed. It owns its members. */
struct request {
    enum profile_kind kind; /* of the samples to show */
    enum view view;
    enum query_by by;
    enum format format;
    double threshold;     /* percent */
    bool exact;           /* that threshold was given */
    uint32_t depth;       /* or UINT32_MAX */
    char *output;         /* a path, or NULL for standard output */
    gboolean heap;        /* censuses, in place of any view of samples */
    double occupancy;     /* percent, or negative */
    char *class_name;     /* or NULL */
    char *trace_category; /* of collections, or NULL for TRACE_CATEGORY */
    gboolean no_source_maps, no_debug_info;
    struct shape shape; /* borrows the next two */
    GRegex *focus, *collapse;
    struct {
        gboolean tree, callers, counters, tiers, no_collapse;
        gboolean kinds[PROFILE_KIND_COUNT];
        char *by, *format, *threshold, *depth, *native, *occupancy;
        char **focus, **collapse;
    } typed; /* as given, until request_finish() */
};

/* Call before options_parse(). */
void request_add_options(struct request *request, GOptionContext *context);

/* Call after options_parse(). On wrong usage it logs the cause and returns -EINVAL. */
int request_finish(struct request *request);

/* Opens the output as sink_open() does, and fills in what it and the request say of `report`. */
int request_open(const struct request *request, struct sink *sink, struct report *report);

/* The value of --threshold. Fails as request_finish() does. */
int request_parse_threshold(const char *typed, double *percent);

void request_clear(struct request *request);

#define auto_request __attribute__((cleanup(request_clear)))
