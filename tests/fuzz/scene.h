/*
 * What a runtime's reader saw of a process: a head, the pieces of memory that it read to open, and
 * those that it read for one note. Each piece is followed by its bytes. tap.c writes scenes.
 */
#pragma once

#include "daemon/codemap/event.h"
#include "daemon/runtime/runtime.h"

#define SCENE_LISTED_MAX 4

struct scene_head {
    struct runtime_note note;
    uint32_t runtime;      /* enum runtime_id */
    uint32_t opening_size; /* of the first pieces */
    uint64_t bias;
    struct runtime_facts facts;
};

struct scene_piece {
    uint64_t address, size;
};

/* Asks a reader all that it can be asked about a note. */
static inline struct code *scene_ask(const struct runtime_reader *reader, void *own,
                                     struct memory fresh, const struct runtime_note *note) {
    struct runtime_note listed[SCENE_LISTED_MAX];
    struct memory memories[] = {fresh, fresh, fresh, fresh};
    struct code *code = reader->read(own, &memories[0], note);

    if (code && reader->still_has)
        reader->still_has(own, &memories[1], note, code->start);
    if (code && reader->name_at)
        g_free(reader->name_at(own, &memories[2], code->start ?: note->pointer));
    if (code && reader->list)
        reader->list(own, &memories[3], listed, SCENE_LISTED_MAX);
    return code;
}
