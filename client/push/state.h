/*
 * What jitprof-push remembers: how far it has read the store, and the requests that it has made of
 * that but not yet delivered. One rename saves both, so a sample is always in exactly one of the
 * store's unread part, the outbox and the totals. What fails is logged.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define MARK_NONE INT64_MAX

/* What was seen of one segment. */
struct segment_mark {
    int64_t serial;
    int64_t generation;
    int64_t size;    /* of the part that was seen */
    int64_t waiting; /* no sample in it that is still to be taken is earlier; or MARK_NONE */
    int64_t
        passed;   /* how many of its samples have been taken, or are from before the first round */
    bool closed;  /* it gets no more samples */
    bool damaged; /* and counted as that */
};

/* A sample has been taken if it is within its segment's mark, and earlier than `until`. */
struct position {
    int64_t until; /* a wall time */
    GArray
        *marks; /* of struct segment_mark, by rising serial; NULL until the store has been seen */
    bool all_users;    /* whose segments those are */
    int64_t daemon;    /* its pid */
    int64_t evictions; /* its count of them */
};

/* What did not get from the store to the outbox. */
struct losses {
    int64_t segments; /* that went, or were damaged, before all of their samples were taken */
    int64_t samples;  /* that a rewrite of their segment mixed with those already taken */
    int64_t resets;   /* of open segments, which hide whether any were mixed so */
};

/* A request, whose body is in a file. */
struct part {
    int64_t id;
    int64_t time;
    int64_t samples;
    int refusals;
    int strikes;    /* those of them that came after another part was taken */
    bool overtaken; /* one was, since its last refusal */
};

struct state {
    char *dir;
    int lock;
    struct position position;
    GArray *outbox; /* of struct part, the next to be tried first */
    int64_t next_id;
    int64_t sent_samples, refused_samples;
    struct losses lost;
};

/* Makes `dir` if need be, and locks it. A new position starts at the wall time `since`. */
int state_open(const char *dir, uint64_t since, struct state **state);
void state_free(struct state *state);

int state_save(const struct state *state);

/* Adds a part to the outbox. It outlasts this process once the state has been saved. */
int state_add_part(struct state *state, const GByteArray *body, uint64_t time, uint64_t samples);

/* NULL if it cannot be read. */
GBytes *state_read_part(const struct state *state, const struct part *part);

/* Takes the first part out of the outbox, and saves the state. */
int state_remove_part(struct state *state);

typedef struct state State;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(State, state_free)
