/*
 * Where a command's samples come from: the files that were named; else the daemon's history, which
 * without a selector means the caller's latest recording or the last five minutes; else, where no
 * daemon is set up, ./jitprof.data.
 *
 * What fails is logged, naming the file. Damage that leaves a file readable is a warning.
 */
#pragma once

#include "client/command/selection.h"
#include "client/control/control.h"
#include "lib/profile/reader.h"

#define INPUT_DEFAULT_FILE "jitprof.data"

struct input;

/* Borrows `selection`. */
int input_open(const struct selection *selection, struct input **input);

/* Refuses as wrong usage an `output` that is one of the profiles: elsewhere -o names a profile. */
int input_protect(const struct selection *selection, const char *output);

/* One recording, which `covers` describes. Borrows `control`. */
int input_open_recording(struct control *control, uint64_t recording, const char *covers,
                         struct input **input);

void input_free(struct input *input);

/* Gives `visitor` the selected samples of every file, one file at a time. What several saved
 * profiles share is given once. Call it once. */
int input_read(struct input *input, const struct profile_visitor *visitor);

/* Has input_copy() keep machine code, which can hold secrets. */
void input_keep_code(struct input *input);

/*
 * As input_read(), but `visitor` may be NULL, and the samples also go to `out` as a saved profile,
 * with a note of what it covers and the status. `out_name` is for messages.
 */
int input_copy(struct input *input, const struct profile_visitor *visitor, int out,
               const char *out_name, uint64_t *n_samples);

/*
 * What is covered, as a printable phrase: "the last 5 minutes", "pid 7, since 2027-01-02 14:05:00",
 * "jitprof.data (node app.js)". Borrowed. A saved profile adds its part once it has been read.
 */
const char *input_covers(const struct input *input);

/*
 * The daemon's STATUS (lib/control/message.h), or NULL. Borrowed. For a single saved profile it is
 * the one in its note, which is there once it has been read, and is not to be trusted. Profiles
 * that were joined have none.
 */
const json_t *input_status(const struct input *input);

typedef struct input Input;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Input, input_free)
