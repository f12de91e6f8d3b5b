/* The commands of lib/control/message.h. Each one answers exactly once, at once or later. */
#pragma once

#include "daemon/engine/counters.h"
#include "daemon/sampler/recording.h"
#include "daemon/server/connection.h"

/* Takes over `answer`. `parcel` may be NULL. */
void command_answer(struct connection *connection, json_t *answer, const struct fd_parcel *parcel);
void command_fail(struct connection *connection, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* The same, and counted, for one that is past its user's limits. */
#define command_refuse(...)                                                                        \
    (counters.events[EVENT_COMMANDS_OVER_LIMIT]++, command_fail(__VA_ARGS__))

/* Root, or the user whose private daemon this is. */
bool command_is_administrator(const struct connection *connection);

/* 0 unless it is a number that a pid can be. */
static inline pid_t command_pid(const json_t *number) {
    return (pid_t)CLAMP(json_integer_value(number), 0, INT32_MAX);
}

void command_attach(struct connection *connection, json_t *request);
void command_attached(struct connection *connection, json_t *request);
void command_roster(struct connection *connection, json_t *request);
void command_detach(struct connection *connection, json_t *request);
void command_query(struct connection *connection, json_t *request);
void command_peek(struct connection *connection, json_t *request);
void command_segments(struct connection *connection, json_t *request);
void command_segment(struct connection *connection, json_t *request);
void command_next(struct connection *connection, json_t *request);
void command_reset(struct connection *connection, json_t *request);
void command_heap(struct connection *connection, json_t *request);
void command_census(struct connection *connection, json_t *request);
void command_stack(struct connection *connection, json_t *request);

json_t *status_to_json(const struct connection *connection);
json_t *status_of_recording(const struct recording *recording);
