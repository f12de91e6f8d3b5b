/* Builds a profile from stacks written as text, and runs jitprof-report on it. */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <string.h>

#include "lib/base/clock.h"
#include "lib/profile/writer.h"

#define assert_has(text, part) ck_assert_msg(strstr(text, part), "no \"%s\" in %.1500s", part, text)

/* Goes to a new temporary folder, and opens a profile called "a" there. For Check's fixtures. */
void fixture_setup(void);
void fixture_teardown(void);

/* Ends the current profile, and starts another. */
void fixture_file(const char *name);

/* Makes this the process of the samples that follow. It starts as "app", pid 7. */
void fixture_process(struct profile_process process);

uint32_t fixture_frame(struct profile_owner owner, struct profile_frame frame);
void fixture_sample(const uint32_t *frames, size_t n_frames, uint64_t ns, enum profile_end end);

/* Makes this the kind of the samples that follow. */
void fixture_kind(enum profile_kind kind);

/* Makes another thread of that process the one of the samples that follow. */
void fixture_thread(uint32_t tid, const char *name);

/* A sample at `offset` of a version of "f" in that process, whose record is `value`, borrowed. */
void fixture_code(uint64_t version, uint64_t address, uint32_t offset, GVariant *value);

/* A record of that thread. It borrows `value`. */
void fixture_record(enum profile_record_kind kind, GVariant *value);
/* Makes this the time of the samples and records that follow. */
void fixture_time(uint64_t time);

/* And this what makes it a wall time. */
void fixture_wall_offset(uint64_t offset);

/* What that process's runtime says of the owner with just this name. */
void fixture_remark(const char *name, uint8_t kind, const char *reason, uint32_t total);

/*
 * "main ~f *g": native, unless marked ~ interpreted, ^ baseline, * optimized, + stub, ! kernel or
 * # scope. A native frame is in /bin/app, unless it is written "name@module".
 */
void fixture_stack(const char *stack, uint64_t ms, enum profile_end end);

/* Borrowed until the next run. */
struct ran {
    int status;
    char *out;
    char *err;
};

/* `script` is for sh, in which $R is jitprof-report. */
const struct ran *fixture_shell(const char *script);

/* The output of a run that must succeed. */
const char *fixture_report(const char *arguments);
json_t *fixture_json(const char *arguments);

/* The one row of a report that has this name. */
json_t *fixture_row(const json_t *report, const char *name);
void fixture_assert_row(const json_t *report, const char *name, uint64_t total_ms,
                        uint64_t self_ms);

uint64_t fixture_number(const json_t *object, const char *key);
const char *fixture_text(const json_t *object, const char *key);
