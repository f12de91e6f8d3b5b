/*
 * Names the frames of a process that was started with no switch, by reading its runtime from
 * outside. The collector's notes say which code each frame is in; this asks the runtime's reader
 * about each new one, in a job, and keeps the answers.
 */
#pragma once

#include "daemon/codemap/event.h"
#include "daemon/engine/quota.h"
#include "daemon/runtime/runtime.h"
#include "daemon/worker/binary.h"

struct process;
struct region;

enum reader_state {
    READER_NONE,
    READER_WAITING, /* for the runtime to be far enough along to be checked */
    READER_OPEN,
    READER_REFUSED,
};

/* All zeros is none. */
struct reader {
    enum reader_state state;
    const struct runtime_reader *ops;
    struct runtime_facts *facts;
    uint64_t bias;
    void *own; /* the runtime's reader's */
    int memory;
    struct runtime_layout *layout;
    char *refusal; /* why not, and what to do instead */
    bool busy;
    bool behind; /* there were more notes than one job takes */
    uint64_t next_try;
    uint64_t met;
    GHashTable *known;
    GHashTable *by_start; /* the same, once it has listed its code */
    size_t bytes;
    size_t trim_at;
    uint64_t next_trim;
    struct charge cached; /* for what `own` holds */
};

/* What a note stands for. */
struct known_code {
    uint64_t key[2];
    struct code *code; /* NULL if it could not be read */
    uint64_t tried;    /* when that was last attempted */
    uint64_t used;
    uint32_t stamp;
    uint32_t marks; /* those that its notes have had */
    bool failed;    /* a reading of it has */
    struct charge charge;
};

void reader_clear(struct reader *reader);

/* Whether it is open, and knows the address to be in its runtime's interpreter. */
bool reader_interprets(const struct reader *reader, uint64_t address);

/* The process has this binary, which contains a runtime, at this bias. */
void reader_meet(struct reader *reader, const struct binary *binary, uint64_t bias);

/* Whether the layout, and the notes of its waiting samples, have been tried. Else it starts a job.
 */
bool reader_is_ready(struct process *process);

/*
 * Samples from before the reader was open have no notes, and a jitdump names them. They wait for
 * this, so that their functions can get the owners that later samples have.
 */
bool reader_has_listed(struct process *process);

/* What the reader says of the code in a jitdump's region, or NULL. */
struct code *reader_find_twin(const struct reader *reader, const struct region *region);

/* The code that a note stands for, or NULL. */
const struct known_code *reader_find(struct reader *reader, const struct runtime_note *note);

/* For a job that has made the reader busy: whether the note's code still starts at `start`. */
bool reader_still_has(const struct reader *reader, const struct runtime_note *note, uint64_t start);

/* When readers want the next samples by, from what they have met since the last call. */
uint64_t reader_take_next_look(void);
