/* Takes apart the names of a runtime whose grammar a few patterns can say. Names are untrusted. */
#pragma once

#include "daemon/codemap/event.h"

#define GRAMMAR_RULES_MAX 4

struct grammar_rule {
    const char *clue; /* every name that matches holds this, which is quicker to look for */
    /* Matched from the name's start, in linear time. Its groups: name, and perhaps script, line. */
    const char *pattern;
    enum profile_tier tier;
    const char *variant; /* may be NULL */
};

/* Fills in owner and tier by the first of the rules that matches. Any thread may call it. */
bool grammar_parse(const struct grammar_rule rules[GRAMMAR_RULES_MAX], const char *name,
                   size_t length, struct code *code);
