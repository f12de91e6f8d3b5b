/* A forked process that does what might crash or hang, and answers on a socket. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#define CHILD_SOCKET 3

struct child {
    pid_t pid;  /* or 0 if there is none */
    int socket; /* for messages; receiving gives up after the child's time */
};

/* Runs `prepare`, which may be NULL, closes all but CHILD_SOCKET and stdio, and runs `serve`. */
struct child child_start(void (*prepare)(void *context), void (*serve)(void *context),
                         void *context, uint64_t patience_ns);
void child_stop(struct child *child);
