/*
 * Each user's share of the event loop. Past it their connections wait in line, unread, so that
 * whoever floods the socket only fills their own buffers.
 */
#pragma once

#include "daemon/server/connection.h"

/* `serve` reads what has come on a connection, and may close it. */
int turns_start(sd_event *loop, void (*serve)(struct connection *connection));

/* Has a readable connection served, at once or when its user has time again. */
void turns_ask(struct connection *connection);
