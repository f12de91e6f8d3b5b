/* Gives the frames of one sample their ids in a segment, defining those that are new. */
#pragma once

#include "daemon/process/process.h"

#define NAMER_SCOPES_MAX 4096

/* The frames so far, innermost first. */
struct naming {
    struct process *process;
    struct store_segment *segment;
    uint32_t process_id;
    uint64_t time;
    bool overdue;
    uint32_t *frames; /* room for PROFILE_DEPTH_MAX */
    size_t n_frames;
    size_t n_unmanaged; /* how many of them come before any managed one */
    size_t n_wrappers;  /* and how many after the first are wrappers of malloc */
    bool blind;         /* the next frame was walked without its runtime's help */
    bool aside;         /* the segment is not the store's, and takes no late names */
    bool kept;          /* the keeper has heard of its innermost generated function */
    uint32_t by_walker[PROFILE_WALKER_COUNT];
    uint32_t unnamed[PROFILE_UNNAMED_COUNT];
    uint32_t *scopes; /* frames too, innermost first, with room for NAMER_SCOPES_MAX */
    size_t n_scopes;
    const struct collector_context *context; /* the thread's own scopes and labels, or NULL */
    size_t n_reached;                        /* of its entries for scopes, from the last */
    const struct span *tabled; /* whose unwind table the last user frame falls under, or NULL */
};

void namer_add_kernel(struct naming *naming, uint64_t address);

/* `frame` is as the walker reports it. They return false if it must wait for a job. */
bool namer_add_user(struct naming *naming, uint64_t frame);
bool namer_add_noted(struct naming *naming, uint64_t frame, const struct runtime_note *note);

/* Modules have been freed. */
void namer_forget(void);
