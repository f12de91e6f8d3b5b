/* A reader's answers, by the key of their note. They count against the process's user. */
#pragma once

#include "daemon/reader/reader.h"

GHashTable *known_new(void);

/* NULL if no sample has had the key, or not for a long time. */
struct known_code *known_find(const struct reader *reader, const uint64_t key[2]);

bool known_answers(const struct reader *reader, const struct known_code *known,
                   const struct runtime_note *note);

/* A sample at `time` has this note. If it is to be asked about, that is taken to happen `now`. */
bool known_is_worth_asking(struct process *process, const struct runtime_note *note, uint64_t time,
                           uint64_t now);

/* Takes over the code, unless the quota has no room for it. */
bool known_answer(struct reader *reader, struct known_code *known, struct code *code, uid_t uid);

/* Forgets idle code, if there is much. */
void known_trim(struct reader *reader, uint64_t now);

/* Counts a refusal, and has the next trim happen. */
void known_over_quota(struct reader *reader);
