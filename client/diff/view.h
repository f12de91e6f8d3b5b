/* Reads the two sides of a comparison, and writes it. */
#pragma once

#include "client/diff/diff.h"
#include "client/diff/request.h"

/* Borrows everything. */
struct diff_report {
    struct report report; /* its `covered` is of the current side */
    const char *baseline_covered;
    const struct diff *diff;
    double wanted_scale;
    struct diff_view view;
};

/* Returns the command's exit status. */
int diff_report(const struct selection *current, const struct request *request,
                const struct diff_request *wanted);

/* What each side covers, their sums, and the scale (g_strfreev). */
char **diff_header_lines(const struct diff_report *shown);

void diff_html(const struct diff_report *shown); /* of a tree */
void diff_text(const struct diff_report *shown);
void diff_json(const struct diff_report *shown);
