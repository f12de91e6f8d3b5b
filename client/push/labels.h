/* The labels that tell one series from another in Pyroscope. */
#pragma once

#include "client/export/rows.h"

/* Each is a list, or NULL. */
struct push_labels {
    char **fixed;     /* "KEY=VALUE", for every series, in place of jitprof's own of that key */
    char **forwarded; /* the keys of programs' own labels that are sent */
};

/* On wrong usage it logs the cause and returns -EINVAL. */
int labels_check(const struct push_labels *labels);

/* A rows_labeller, whose context is a struct push_labels. */
void labels_describe(void *context, struct row_source source, GString *out);
