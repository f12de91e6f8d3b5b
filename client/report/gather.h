/* All that one pass over a selection collects for a view of its samples. What fails is logged. */
#pragma once

#include "client/command/hint.h"
#include "client/command/input.h"
#include "client/render/request.h"

/* It owns its members. Those after `hints` are NULL unless the view or the format needs them. */
struct gathered {
    enum profile_kind kind;
    struct query *query;
    struct hints *hints;
    struct query *classes;
    struct collections *collections;
    struct timeline *timeline;
    struct rows *rows;
};

/* Borrows the request's shape. */
struct gathered gathered_new(const struct request *request);
void gathered_clear(struct gathered *gathered);

/* Reads all of `input`, and finishes the queries. Call it once. */
int gathered_read(struct gathered *gathered, struct input *input);

#define auto_gathered __attribute__((cleanup(gathered_clear)))
