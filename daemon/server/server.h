/*
 * The daemon's socket. Anyone may connect. A connection that opens with '{' carries commands
 * (lib/control/message.h); any other announces code (<jitprof/wire.h>).
 */
#pragma once

#include <systemd/sd-event.h>

#include "daemon/config.h"
#include "daemon/monitor/grant.h"
#include "daemon/store/store.h"

/* What the engine lends it. */
struct server {
    sd_event *loop;
    struct config *config;
    const struct grant *grant;
    struct store *store;
    uint64_t started;
    void (*tick_by)(uint64_t time);
    void (*stop)(void);
};

int server_start(const struct server *from);
void server_stop_listening(void);
