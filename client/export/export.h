/* `jitprof-report --format pprof` and `speedscope`, as docs/export.md has them. */
#pragma once

#include "client/export/rows.h"
#include "client/render/render.h"

/* The `rows` of a report in that format, or NULL if it needs none. As rows_new(). */
struct rows *export_rows(struct query *query, enum format format);

void export_pprof(const struct report *report);

/* Its labels are a thread's title, and then what else tells it from others. */
void export_speedscope(const struct report *report);
