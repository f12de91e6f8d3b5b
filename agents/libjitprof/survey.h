/* SPDX-License-Identifier: MIT */
/*
 * A survey is one private mapping, of which only what is used is touched. survey.c sums into it,
 * and survey_encode.c turns the sums into wire records.
 */
#pragma once

#include <jitprof/collector.h>

#include "agents/libjitprof/internal.h"
#include "agents/libjitprof/keys.h"

#define SURVEY_CLASSES_MAX 16384
#define SURVEY_EDGES_MAX 16384  /* pairs of a class and its retainer */
#define SURVEY_ORPHANS_MAX 8192 /* classes that are marked when there is no room for an edge */
#define SURVEY_BANDS_MAX 2048   /* pairs of a space and a band of occupancy */
#define SURVEY_PAGES_MAX 24576  /* that are listed one by one */
#define SURVEY_LANE_BITS 4
#define SURVEY_LANES (1U << SURVEY_LANE_BITS)

/* The kind of a key, and what its two words are. */
enum survey_sum {
    SUM_CLASS,  /* a class */
    SUM_EDGE,   /* a class and its retainer */
    SUM_ROOT,   /* a class and its root */
    SUM_ORPHAN, /* a class */
    SUM_BAND,   /* a space and a band */
    SUM_COUNT,
};

struct sum {
    uint64_t count, bytes, used;
};

struct listed_page {
    uint64_t space, address, size, used;
};

struct jitprof_survey {
    unsigned switches;
    uint32_t flags;
    uint64_t start;
    _Atomic int32_t rooms[SUM_COUNT]; /* roots share that of edges */
    _Atomic int32_t pages_left;
    _Atomic uint32_t n_pages;
    void *_Atomic owners[SURVEY_LANES]; /* thread pointers */
    struct sum spilled[SUM_COUNT];      /* what found no room */
    struct keys keys;
    /* A thread that has a lane adds without the bus lock. The others share the last. */
    struct sum lanes[SURVEY_LANES + 1][KEYS_MAX + 1];
    struct listed_page pages[SURVEY_PAGES_MAX];

    /* For encoding. */
    struct keys named;
    uint32_t name_numbers[KEYS_MAX + 1];
    char names[JITPROF_WIRE_RECORD_MAX];
    union {
        struct jitprof_wire_survey record;
        uint8_t bytes[JITPROF_WIRE_RECORD_MAX];
    };
};

/* Leaves the record of that type in survey->record, or returns false if it would have no rows. */
bool survey_encode(struct jitprof_survey *survey, enum jitprof_wire_type type, jitprof_namer *namer,
                   void *context) INTERNAL(survey_encode);
