/* The pieces of a streamed JSON report. Each member that is put starts with its comma. */
#pragma once

#include "client/render/render.h"

#define REPORT_SCHEMA 1

void report_put_number(FILE *out, const char *key, uint64_t number);
void report_put_text(FILE *out, const char *key, const char *text);

/* The key gets the report's unit. */
void report_put_weight(const struct report *report, const char *key, uint64_t weight);

/* Opens an element of a list, and leaves it open. */
void report_open_entry(const struct report *report, uint32_t id, bool first);
