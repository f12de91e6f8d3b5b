/* Pages and marking profiles for people, from the JSON of client/heap/surveys.h. */
#pragma once

#include "client/heap/surveys.h"
#include "client/render/render.h"

void pages_print(const struct report *report, const json_t *pages,
                 const struct survey_choice *choice);
void marking_print(const struct report *report, const json_t *marking,
                   const struct survey_choice *choice);
