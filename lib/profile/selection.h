/* Which samples a command is about. A sample must match every member that is set. */
#pragma once

#include <glib.h>
#include <jansson.h>

#include "lib/profile/model.h"

/* Owns its members. A list is NULL, or matches when any of its items does. */
struct profile_selection {
    GArray *pids;   /* of uint32_t */
    char **comms;   /* whole names; the kernel keeps 15 bytes, and so does the comparison */
    char **exes;    /* a whole path, or a file name if it has no slash */
    char **cgroups; /* that cgroup and those below it, as /proc/PID/cgroup spells them */
    char **threads; /* names, compared like comms, or thread ids */
    char **labels;  /* "KEY=VALUE", sorted by key; one item must match for each key */
    uint64_t recording;
    uint64_t since;        /* wall nanoseconds, inclusive; 0 is open */
    uint64_t until;        /* exclusive; 0 is open */
    unsigned only_records; /* unless 0, no samples and just these kinds; not in the JSON form */
    bool inverted;         /* selects all the other samples instead; the JSON form leaves it out */
    struct overlap *overlap; /* borrowed: unless NULL, a reader leaves out what it has met before */
};

void profile_selection_clear(struct profile_selection *selection);

/* The two halves of a match. Neither looks at `inverted`. */
bool profile_selection_has_thread(const struct profile_selection *selection,
                                  const struct profile_process *process,
                                  const struct profile_thread *thread);
bool profile_selection_overlaps(const struct profile_selection *selection,
                                struct profile_span span);

/* For sorting: each argument points to a "KEY=VALUE" string. */
int profile_label_compare_keys(const void *left, const void *right);

/* The form that travels to the daemon. Parsing distrusts it, and returns 0 or -EINVAL. */
json_t *profile_selection_to_json(const struct profile_selection *selection);
int profile_selection_from_json(const json_t *json, struct profile_selection *selection);
