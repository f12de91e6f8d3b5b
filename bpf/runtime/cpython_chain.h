/*
 * Follows the interrupted thread's chain of CPython frames, one stretch at a time. The notes of a
 * stretch wait in their final place, past the sample's count, until they are reported.
 */
#pragma once

#include "bpf/runtime/cpython_code.h"

/* Thread states and frames looked at for one stretch. */
#define CPYTHON_MOVES_MAX 8192
/* Of an executable in a frame, from 3.14. */
#define CPYTHON_REFERENCE_TAGS UINT64_C(3)

enum cpython_phase {
    CPYTHON_OUTSIDE,   /* the walk has met none of the interpreter's machine code */
    CPYTHON_SEARCHING, /* for a thread state of this thread */
    CPYTHON_FOLLOWING,
    CPYTHON_WAITING, /* for the anchor */
    CPYTHON_DONE,
};

struct cpython_walk {
    uint64_t text_start, text_end;
    uint64_t self;
    uint64_t interpreter; /* the next to search */
    uint64_t thread;      /* the next to look at */
    uint64_t own_thread;
    uint64_t next;  /* where the next stretch starts: a frame, or a _PyCFrame */
    uint64_t frame; /* the next in this stretch */
    uint64_t stop;  /* with _PyCFrames, the first frame that is not in it */
    uint64_t
        landmark;    /* an earlier frame of it, to which a chain that is half made may loop back */
    uint64_t anchor; /* 0 is wherever the walk is */
    uint64_t
        floor; /* from here up, no stretch has been reported for the stack that the walk is on */
    uint32_t waiting;
    uint8_t phase;
    uint8_t one_interpreter;
    uint8_t guessed;    /* the thread state is the one that an earlier sample found */
    uint8_t matched;    /* a stretch has been reported */
    uint8_t evaluating; /* the last machine frame ran one */
};

_Static_assert(sizeof(struct cpython_walk) <= sizeof(((struct walk *)0)->runtime_state),
               "too large");

static __always_inline struct cpython_walk *cpython_walk(struct walk *walk) {
    return (void *)walk->runtime_state;
}

static __always_inline uint64_t *cpython_guess(const struct walk *walk,
                                               struct cpython_scratch *scratch) {
    return &scratch->threads[walk->sample.tid % CPYTHON_THREADS];
}

/* NULL if the sample has no room for it. */
static __always_inline struct runtime_note *cpython_place(struct walk *walk, uint32_t waiting) {
    struct walk_notes *all = only_value(&notes);
    uint64_t index = (uint64_t)walk->sample.n_notes + waiting;

    if (!all)
        return NULL;
    opaque(index);
    if (index >= RUNTIME_NOTES_MAX)
        return NULL;
    opaque(index);
    return &all->notes[index];
}

/* Frames that cannot be told leave one that has no name, so that they are seen and counted. */
static __always_inline void cpython_give_up_stretch(struct walk *walk) {
    struct runtime_note *note = cpython_place(walk, 0);

    if (note)
        *note = (struct runtime_note){0};
    cpython_walk(walk)->waiting = 1;
    cpython_walk(walk)->phase = CPYTHON_WAITING;
}

static __always_inline void cpython_begin_stretch(struct walk *walk) {
    const struct cpython_layout *layout = cpython_layout(walk);
    struct cpython_walk *python = cpython_walk(walk);
    struct {
        uint64_t frame, previous;
    } cframe = {python->next, 0};

    python->waiting = 0;
    python->anchor = python->landmark = 0;
    if (layout->has_cframes && python->next) {
        bpf_probe_read_user(&cframe, sizeof(cframe),
                            (const void *)(python->next + layout->cframe_frame));
        python->anchor = python->next;
        python->stop =
            cframe.previous ? cpython_pointer(cframe.previous + layout->cframe_frame) : 0;
    }
    python->frame = cframe.frame;
    python->next = cframe.previous;
    /* A thread has one more chain for each further interpreter that it has entered. */
    if (python->frame || python->next)
        python->phase = CPYTHON_FOLLOWING;
    else
        python->phase =
            python->matched && python->one_interpreter ? CPYTHON_DONE : CPYTHON_SEARCHING;
}

/* Looks at one thread state, or moves to the next interpreter. The newest of both come first. */
static __always_inline void cpython_search(struct walk *walk, struct cpython_scratch *scratch) {
    const struct cpython_layout *layout = cpython_layout(walk);
    struct cpython_walk *python = cpython_walk(walk);

    if (!python->thread && !python->interpreter) {
        python->phase = CPYTHON_DONE;
    } else if (!python->thread) {
        python->guessed = 0;
        python->thread = cpython_pointer(python->interpreter + layout->interpreter_threads);
        python->interpreter = cpython_pointer(python->interpreter + layout->interpreter_next);
    } else {
        bpf_probe_read_user(scratch->object, CPYTHON_THREAD_HEAD, (const void *)python->thread);
        python->own_thread = python->thread;
        python->thread = python->guessed ? 0 : cpython_word(scratch->object, layout->thread_next);
        if (python->self - cpython_word(scratch->object, layout->thread_id) <= ARCH_THREAD_REACH) {
            python->next = cpython_word(scratch->object, layout->thread_frame);
            cpython_begin_stretch(walk);
        }
    }
}

static __always_inline void cpython_end_stretch(struct walk *walk,
                                                struct cpython_scratch *scratch) {
    struct cpython_walk *python = cpython_walk(walk);

    if (python->waiting) {
        *cpython_guess(walk, scratch) = python->own_thread;
        python->phase = CPYTHON_WAITING;
    } else {
        cpython_begin_stretch(walk);
    }
}

/* Takes one frame of the chain. Returns false if it is none. */
static __always_inline _Bool cpython_follow(struct walk *walk, struct cpython_scratch *scratch) {
    const struct cpython_layout *layout = cpython_layout(walk);
    struct cpython_walk *python = cpython_walk(walk);
    uint64_t frame = python->frame;

    if (layout->has_cframes && frame == python->stop) {
        cpython_end_stretch(walk, scratch);
        return 1;
    }
    if (!frame || frame == python->landmark ||
        bpf_probe_read_user(scratch->object, CPYTHON_FRAME_HEAD, (const void *)frame))
        return 0;
    python->frame = cpython_word(scratch->object, layout->frame_previous);
    if (scratch->object[layout->frame_owner] >= CPYTHON_OWNER_ENTRY) {
        if (layout->has_cframes)
            return python->frame == python->stop;
        python->anchor = frame;
        python->next = python->frame;
        cpython_end_stretch(walk, scratch);
        return 1;
    }

    /* With no room for its note the stack will be cut, and only the anchor is still of use. */
    struct runtime_note *note = cpython_place(walk, python->waiting);
    int verdict = CPYTHON_NOTED;
    if (note) {
        note->pointer = cpython_word(scratch->object, layout->frame_code) & ~CPYTHON_REFERENCE_TAGS;
        verdict = cpython_note(walk, note, cpython_word(scratch->object, layout->frame_instruction),
                               python->one_interpreter);
    }
    if (!(python->waiting & (python->waiting - 1)))
        python->landmark = frame;
    python->waiting += verdict == CPYTHON_NOTED;
    return verdict != CPYTHON_TORN;
}

/* Returns whether there is nothing more to do before the next machine frame. */
UNWIND_FUNCTION int cpython_move(struct walk *walk) {
    struct cpython_scratch *scratch = only_value(&cpython_scratches);

    if (!walk || !scratch)
        return 1;

    struct cpython_walk *python = cpython_walk(walk);
    if (python->phase == CPYTHON_SEARCHING) {
        cpython_search(walk, scratch);
    } else if (!cpython_follow(walk, scratch)) {
        /* A guess may be a thread state that has been freed. */
        if (python->guessed && !python->matched)
            python->phase = CPYTHON_SEARCHING;
        else
            cpython_give_up_stretch(walk);
    }
    return python->phase >= CPYTHON_WAITING;
}

static long cpython_move_once(uint32_t index, void *unused) {
    return cpython_move(only_value(&walks)) != 0;
}

static __always_inline void cpython_start(struct walk *walk) {
    const struct cpython_layout *layout = cpython_layout(walk);
    struct cpython_scratch *scratch = only_value(&cpython_scratches);
    struct cpython_walk *python = cpython_walk(walk);

    python->self = walk->thread_pointer;
    python->interpreter = cpython_pointer(layout->interpreters);
    python->one_interpreter = !cpython_pointer(python->interpreter + layout->interpreter_next);
    python->guessed = python->one_interpreter;
    python->thread = scratch && python->guessed ? *cpython_guess(walk, scratch) : 0;
    python->phase = CPYTHON_SEARCHING;
}

/* Gets the next stretch ready, unless one is waiting. Returns whether there is one. */
UNWIND_FUNCTION int cpython_prepare(struct walk *walk) {
    if (!walk)
        return 0;

    struct cpython_walk *python = cpython_walk(walk);
    if (python->phase == CPYTHON_OUTSIDE)
        cpython_start(walk);
    else if (python->phase == CPYTHON_WAITING && !python->waiting)
        cpython_begin_stretch(walk);
    if (python->phase < CPYTHON_WAITING)
        bpf_loop(CPYTHON_MOVES_MAX, cpython_move_once, NULL, 0);

    /* Out of moves: in a stretch so long that it will be cut anyway, or among too many threads. */
    if (python->phase == CPYTHON_FOLLOWING && python->waiting > RUNTIME_NOTES_MAX) {
        python->phase = CPYTHON_WAITING;
    } else if (python->phase < CPYTHON_WAITING) {
        *python = (struct cpython_walk){.one_interpreter = 1};
        cpython_give_up_stretch(walk);
    }
    return python->phase == CPYTHON_WAITING;
}
