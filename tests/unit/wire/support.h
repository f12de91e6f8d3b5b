/*
 * What the tests of libjitprof and its reader share: a socket that stands in for the daemon's, and
 * a model of names by byte. A process has one registry for life, so each test needs Check's fork.
 */
#pragma once

#include <jitprof/jitprof.h>

#include "daemon/source/source.h"
#include "tests/unit/unit.h"

#define SMALL_RING (256 << 10)
#define MODEL_BYTES 1024 /* code lies at addresses below this */

/* Code is known by an id, which is announced as its line. 0 is no code. */
struct model {
    struct {
        uint32_t id;
        uint32_t start;
        uint32_t size;
    } bytes[MODEL_BYTES];
};

void model_load(struct model *model, uint64_t address, uint64_t size, uint32_t id);
void model_unload(struct model *model, uint64_t address, uint64_t size);
void model_apply(struct model *model, const struct code_event *event);
bool model_equal(const struct model *a, const struct model *b);

/* Gives each test a session directory with a listening socket. */
void session_add_fixture(TCase *tests);

/* Returns the next registry or ledger that was handed over the socket. */
int session_accept_registry(void);

/* Sets RLIMIT_FSIZE so that a new registry has a ring of that size, or lifts it for 0. */
void limit_ring(uint64_t ring_size);

/* Makes this process's registry, with a ring of that size or 0 for the usual, and returns it. */
int session_start_registry(uint64_t ring_size);

struct jitprof_code code_at(uint64_t address, uint64_t size, uint32_t id);
int announce_at(uint64_t address, uint64_t size, uint32_t id);

/* Makes random calls about a part of the model, which it keeps up to date. */
struct churn {
    struct model *model;
    uint32_t from;
    uint32_t size;
    unsigned seed;
    uint32_t last_id;
    bool dry; /* changes only the model */
    unsigned failures;
};

void churn_run(struct churn *churn, unsigned calls);

/* A source, and what the daemon would have made of it. */
struct follower {
    struct source *source;
    struct model model;
    GArray *events; /* of the last follower_read() */
    uint64_t missed;
};

struct follower *follower_new(int fd, uint64_t forked);
void follower_free(struct follower *follower);

typedef struct follower Follower;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Follower, follower_free)

/* Reads until there is no more. */
void follower_read(struct follower *follower);

/* Asserts that a daemon that starts now learns exactly this. */
void assert_newcomer_learns(int fd, const struct model *model);

void assert_child_succeeds(pid_t child);
