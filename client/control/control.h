/*
 * A command's connection to the daemon; lib/control/message.h has the requests. What fails is
 * logged, with its cause and the next step, unless a function says otherwise.
 */
#pragma once

#include <glib.h>
#include <jansson.h>
#include <stdbool.h>

#include "lib/base/fd.h"

struct control;

/* Whether a daemon runs, or has left its socket or store behind. */
bool control_is_set_up(void);

/* Connects to the daemon of this session. */
int control_open(struct control **control);

/*
 * Connects to the daemon of `session_dir`, or of this session if that is NULL. Returns -ESRCH,
 * without logging, if none is running.
 */
int control_try_open(const char *session_dir, struct control **control);

void control_free(struct control *control);

/*
 * Sends `command` with the members of `arguments`, which it takes over and which may be NULL.
 * Unless they are NULL, `reply` and `parcel` (which starts empty) get the answer and its
 * descriptors, for the caller to release. A refusal is -EREMOTEIO.
 */
int control_call(struct control *control, const char *command, json_t *arguments, json_t **reply,
                 struct fd_parcel *parcel);

/* The same, but the descriptors of `sent` go along. */
int control_call_with(struct control *control, const char *command, json_t *arguments,
                      const struct fd_parcel *sent, json_t **reply, struct fd_parcel *parcel);

/* Gives up on later calls after so many seconds. */
void control_hurry(struct control *control, int seconds);

/* Has a refusal of a process outside the daemon's scope be -EXDEV, and not be logged. */
void control_expect_other_scope(struct control *control);

/* Becomes readable, between calls, only when the daemon has closed the connection. */
int control_fd(const struct control *control);

/* Waits for the daemon to close the connection. */
int control_wait_closed(struct control *control);

typedef struct control Control;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Control, control_free)
