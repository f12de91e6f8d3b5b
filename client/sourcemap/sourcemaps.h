/*
 * Gives JavaScript functions the names and places that they have in their original files.
 *
 * A script is read when it is first asked about, and once for all the processes that share it. A
 * map is applied only if neither file has changed since the process started.
 */
#pragma once

#include "lib/profile/model.h"

/* How to show a frame. Its strings are the owner's, or live as long as the `sourcemaps`. */
struct shown {
    const char *name;
    const char *script;
    uint32_t line, column;
    const char *source_script; /* of the line being executed, which a bundler may have inlined */
    uint32_t source_line;
};

/* As the profile has it. */
struct shown sourcemaps_unmapped(const struct profile_owner *owner,
                                 const struct profile_frame *frame);

/* Whether the owner may be JavaScript from a file, which is shown as each process has it. */
bool sourcemaps_concern(const struct profile_owner *owner);

struct sourcemaps;

struct sourcemaps *sourcemaps_new(void);
void sourcemaps_free(struct sourcemaps *maps);

/* For an owner that they concern. */
struct shown sourcemaps_apply(struct sourcemaps *maps, const struct profile_process *process,
                              const struct profile_owner *owner, const struct profile_frame *frame);

/* Logs one warning for each reason that maps were not applied. */
void sourcemaps_warn(const struct sourcemaps *maps);
