/* Makes the note for one of CPython's frames. Nothing that is read here is trusted. */
#pragma once

#include "bpf/runtime/cpython_layout.h"

#define CPYTHON_PRINTS 512
#define CPYTHON_THREADS 512
#define CPYTHON_BUFFER (UINT8_MAX + 1 + sizeof(uint64_t))
#define CPYTHON_EPOCH_BITS 30 /* of nanoseconds: about a second */

/* Room to read into, and what one sample leaves for the next. */
struct cpython_scratch {
    uint8_t object[CPYTHON_BUFFER];
    uint8_t code[CPYTHON_BUFFER];
    uint64_t words[CPYTHON_PRINTED_BYTES / sizeof(uint64_t) + 1];
    struct cpython_known {
        uint64_t tag;
        uint64_t print;
    } prints[CPYTHON_PRINTS];
    uint64_t threads[CPYTHON_THREADS]; /* by tid, where its thread state may still be */
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct cpython_scratch);
} cpython_scratches SEC(".maps");

static __always_inline const struct cpython_layout *cpython_layout(const struct walk *walk) {
    return (const void *)&walk->process.layout;
}

static __always_inline uint64_t cpython_word(const uint8_t *buffer, uint8_t offset) {
    return *(const uint64_t *)(buffer + offset);
}

static __always_inline uint32_t cpython_int(const uint8_t *buffer, uint8_t offset) {
    return *(const uint32_t *)(buffer + offset);
}

/* 0 if it cannot be read. */
static __always_inline uint64_t cpython_pointer(uint64_t address) {
    uint64_t pointer;

    bpf_probe_read_user(&pointer, sizeof(pointer), (const void *)address);
    return pointer;
}

/* Adds a str or a bytes object to a fingerprint. Returns false if it cannot be read. */
UNWIND_FUNCTION int cpython_print_object(struct walk *walk, uint64_t object, int is_string,
                                         uint64_t *print) {
    struct cpython_scratch *scratch = only_value(&cpython_scratches);

    if (!walk || !print || !scratch ||
        bpf_probe_read_user(scratch->object, is_string ? CPYTHON_STRING_HEAD : CPYTHON_BYTES_DATA,
                            (const void *)object))
        return 0;

    uint64_t size = cpython_word(scratch->object, CPYTHON_OBJECT_SIZE);
    uint64_t data = object + CPYTHON_BYTES_DATA;
    if (is_string) {
        uint8_t state = scratch->object[CPYTHON_STRING_STATE];

        size *= CPYTHON_STRING_WIDTH(state);
        data = object + cpython_string_data(cpython_layout(walk), state);
        if (!(state & CPYTHON_STRING_COMPACT))
            data = cpython_pointer(data);
    }

    uint64_t taken = size;
    opaque(taken);
    if (taken > CPYTHON_PRINTED_BYTES)
        taken = CPYTHON_PRINTED_BYTES;
    opaque(taken);
    scratch->words[taken / sizeof(uint64_t)] = 0;
    if (bpf_probe_read_user(scratch->words, taken, (const void *)(data + size - taken)))
        return 0;
    *print = cpython_print(*print, scratch->words, data, size);
    return 1;
}

/*
 * Stands for the code object in scratch->code, for as long as its fingerprint may be reused.
 * An interpreter numbers its code objects, but each from the start, and 3.11 does not at all: there
 * it lasts for one sample. Else it lasts a second, since an embedder may restart its interpreter.
 */
static __always_inline uint64_t cpython_tag(const struct walk *walk, const uint8_t *code,
                                            uint64_t address, _Bool one_interpreter) {
    uint8_t at = cpython_layout(walk)->code_version;
    uint32_t version = at && one_interpreter ? cpython_int(code, at) : 0;
    uint64_t tag = cpython_mix(address, (uint64_t)walk->sample.pid << 32 | version);

    tag = cpython_mix(tag, version ? walk->sample.time >> CPYTHON_EPOCH_BITS : walk->sample.time);
    tag = cpython_mix(tag, walk->sample.exec_count);
    tag = cpython_mix(tag, cpython_word(code, CPYTHON_CODE_NAME));
    tag = cpython_mix(tag, cpython_word(code, CPYTHON_CODE_FILE));
    return cpython_mix(tag, cpython_word(code, CPYTHON_CODE_LINES));
}

enum cpython_verdict {
    CPYTHON_TORN, /* it is no frame, or is being set up or taken down */
    CPYTHON_NOTED,
    CPYTHON_HIDDEN,
};

/* Fills in a note whose pointer is a frame's code. Returns an enum cpython_verdict. */
UNWIND_FUNCTION int cpython_note(struct walk *walk, struct runtime_note *note, uint64_t instruction,
                                 int one_interpreter) {
    struct cpython_scratch *scratch = only_value(&cpython_scratches);

    if (!walk || !note || !scratch ||
        bpf_probe_read_user(scratch->code, CPYTHON_CODE_HEAD, (const void *)note->pointer))
        return CPYTHON_TORN;

    const struct cpython_layout *layout = cpython_layout(walk);
    uint64_t name = cpython_word(scratch->code, CPYTHON_CODE_NAME);
    uint64_t file = cpython_word(scratch->code, CPYTHON_CODE_FILE);
    uint64_t units = cpython_word(scratch->code, CPYTHON_OBJECT_SIZE);
    uint32_t first_line = cpython_int(scratch->code, layout->code_first_line);
    /* From 1, since before 3.13 a frame that has yet to start points one unit before its code. */
    uint64_t unit = (instruction + CPYTHON_CODE_UNIT - note->pointer - layout->code_instructions) /
                    CPYTHON_CODE_UNIT;
    if (units > INT32_MAX || unit > units + 1)
        return CPYTHON_TORN;
    /* The shim that checks what an __init__ returns. */
    if (name == file && !first_line)
        return CPYTHON_HIDDEN;

    uint64_t tag = cpython_tag(walk, scratch->code, note->pointer, one_interpreter);
    struct cpython_known *known = &scratch->prints[tag % CPYTHON_PRINTS];
    if (known->tag != tag) {
        uint64_t lines = cpython_word(scratch->code, CPYTHON_CODE_LINES);
        uint64_t print = 0;

        if (!cpython_print_object(walk, name, 1, &print) ||
            !cpython_print_object(walk, file, 1, &print) ||
            !cpython_print_object(walk, lines, 0, &print))
            return CPYTHON_TORN;
        *known = (struct cpython_known){tag, print};
    }
    note->key[0] = known->print;
    note->key[1] = cpython_extent(units, first_line);
    note->offset = unit ? unit - 1 : 0;
    note->detail = 0;
    return CPYTHON_NOTED;
}
