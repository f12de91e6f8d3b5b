/*
 * What collectors say of their pages and marking: the latest record of each kind for each process.
 * Records are not trusted, and every string in the result is printable. docs/collector-api.md
 * describes the JSON.
 */
#pragma once

#include <jansson.h>

#include "lib/profile/reader.h"

#define SURVEYS_RECORDS (1U << PROFILE_RECORD_PAGES | 1U << PROFILE_RECORD_MARKING)

/* No heap is this large, and the rows of a record cannot overflow a sum with it. */
#define SURVEY_COUNT_MAX (UINT64_C(1) << 44)

struct survey_choice {
    double occupancy;       /* pages are listed above this percentage; negative if none was given */
    const char *class_name; /* the one whose retainers are wanted, or NULL for the largest */
};

/* A record, opened. Names that read alike are one. */
struct survey {
    GPtrArray *names; /* printable; the first stands for whatever has no name */
    GArray *numbers;  /* of uint32_t: the place in `names` of each of the record's own */
    const void *rows;
    size_t n_rows;
};

/* The place in `names` of what a row refers to. */
static inline uint32_t survey_name(const struct survey *survey, uint32_t number) {
    return number < survey->numbers->len ? g_array_index(survey->numbers, uint32_t, number) : 0;
}

struct surveys;

struct surveys *surveys_new(void);
void surveys_free(struct surveys *surveys);

/* Takes records in any order, and ignores other kinds. */
void surveys_add(struct surveys *surveys, const struct profile_batch *tables,
                 const struct profile_record *record);

/* A new array with an object for each process that has that kind, the latest first. */
json_t *surveys_describe(const struct surveys *surveys, enum profile_record_kind kind,
                         const struct survey_choice *choice);

/* The figures of one, as a new object. */
json_t *pages_describe(const struct survey *survey, double occupancy);
json_t *marking_describe(const struct survey *survey, const char *class_name);

typedef struct surveys Surveys;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Surveys, surveys_free)
