/* Reads V8's objects while their thread is interrupted, and finds the code that holds an address.
 */
#pragma once

#include "bpf/runtime/v8_layout.h"

#define V8_OBJECT_MAX 128
#define V8_CODE_ALIGNMENT 64
#define V8_SCAN_SIZE 1024
#define V8_SCAN_STEPS 256
#define V8_HINT_BITS 13

/* Holds for one sample. */
struct v8_seen {
    uint64_t maps[V8_REGEXP + 1]; /* the last that had each class's type */
    uint64_t dispatch;            /* the address at which the interpreter calls its handlers */
    uint64_t script;
    uint32_t script_id;
    uint32_t script_size;
    uint64_t era;   /* stands for this thread's heap in this epoch; 0 while that is changing */
    uint32_t epoch; /* as in a note's detail */
};

_Static_assert(sizeof(struct v8_seen) <= sizeof(((struct walk *)0)->runtime_state), "it must fit");

struct v8_walk {
    struct runtime_note note;
    uint64_t address; /* the frame's */
    uint64_t start;   /* where the machine code starts that holds it, or may */
    uint64_t loaded;  /* the object that is in `object` */
    uint64_t slot;
    uint64_t cell;    /* the FeedbackCell of the JSFunction that was loaded last */
    uint64_t subject; /* the frame's, for a memo */
    uint8_t object[V8_OBJECT_MAX];
    uint64_t scanned[V8_SCAN_SIZE / V8_WORD];
    /* By address, how far back its code started. Only a guess, so all processes share them. */
    uint16_t hints[1U << V8_HINT_BITS];
};

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct v8_walk);
} v8_walks SEC(".maps");

V8_INLINE const struct v8_layout *v8_layout(const struct walk *walk) {
    return (const struct v8_layout *)&walk->process.layout;
}

V8_INLINE struct v8_seen *v8_seen(struct walk *walk) {
    return (struct v8_seen *)walk->runtime_state;
}

V8_INLINE union v8_key *v8_key(struct v8_walk *v8) {
    return (union v8_key *)v8->note.key;
}

/* These two give fields of the object that was loaded last. */
V8_INLINE uint64_t v8_word(const struct v8_walk *v8, uint64_t offset) {
    opaque(offset);
    return *(const uint64_t *)(v8->object + (offset & (V8_OBJECT_MAX - V8_WORD)));
}

V8_INLINE uint32_t v8_u32(const struct v8_walk *v8, uint64_t offset) {
    opaque(offset);
    return *(const uint32_t *)(v8->object + (offset & (V8_OBJECT_MAX - sizeof(uint32_t))));
}

/*
 * Copies an object up to the field at `last`, and no further: the next page may not be there.
 * During a garbage collection, one that has moved has its new address in place of its map.
 */
V8_INLINE _Bool v8_copy(struct v8_walk *v8, uint64_t object, uint64_t last) {
    uint64_t size = (last & (V8_OBJECT_MAX - V8_WORD)) + V8_WORD;

    for (int moves = 0; moves < 2; moves++) {
        if (!v8_is_object(object) ||
            bpf_probe_read_user(v8->object, size, (const void *)(object - V8_TAG)))
            return 0;
        v8->loaded = object;
        if (v8_is_object(v8_word(v8, 0)))
            return 1;
        object = v8_word(v8, 0) + V8_TAG;
    }
    return 0;
}

/* As v8_copy(), if the object is of that class. */
UNWIND_FUNCTION int v8_load(struct walk *walk, struct v8_walk *v8, uint64_t object, uint64_t class,
                            uint64_t last) {
    if (!walk || !v8 || !v8_copy(v8, object, last))
        return 0;
    opaque(class);
    if (class > V8_REGEXP)
        return 0;

    uint64_t map = v8_word(v8, 0);
    uint16_t type = 0;
    if (map == v8_seen(walk)->maps[class])
        return 1;
    bpf_probe_read_user(&type, sizeof(type), (const void *)(map - V8_TAG + V8_MAP_TYPE));
    type -= v8_layout(walk)->types[class];
    if (type >= (class == V8_FUNCTION ? V8_FUNCTION_TYPES : 1))
        return 0;
    v8_seen(walk)->maps[class] = map;
    return 1;
}

V8_INLINE uint64_t v8_peek(struct v8_walk *v8, uint64_t address) {
    bpf_probe_read_user(&v8->slot, sizeof(v8->slot), (const void *)address);
    return v8->slot;
}

V8_INLINE uint64_t v8_mix(uint64_t digest, uint64_t word) {
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;

    digest = (digest ^ word) * golden_ratio;
    return digest ^ digest >> 32;
}

/* Sets the sample's epoch and era, from the heap that holds `object`. */
UNWIND_FUNCTION int v8_find_epoch(struct walk *walk, struct v8_walk *v8, uint64_t object) {
    if (!walk || !v8)
        return 0;

    const struct v8_layout *layout = v8_layout(walk);
    struct v8_seen *seen = v8_seen(walk);
    uint64_t page = object & -(uint64_t)V8_PAGE_SIZE;

    if (layout->has_page_metadata)
        page = v8_peek(v8, page + V8_PAGE_METADATA);

    uint64_t heap = v8_peek(v8, page + layout->page_heap);
    seen->epoch = V8_MARK_NO_EPOCH;
    if (bpf_probe_read_user(v8->object, V8_OBJECT_MAX / 2, (void *)(heap + layout->heap_state)))
        return 0;

    /*
     * What is on the stack survives a collection that is under way. If it is then moved, the
     * daemon finds a forwarding address in place of its map.
     */
    uint32_t count = v8_u32(v8, layout->heap_count);
    _Bool collecting = v8_u32(v8, 0) == V8_STATE_MARK_COMPACT;
    seen->epoch = count << V8_EPOCH_SHIFT | collecting * V8_MARK_COLLECTING;
    if (!collecting)
        seen->era =
            v8_mix(v8_mix(v8_mix(walk->sample.start_ns, heap), count), walk->sample.exec_count);
    return 0;
}

/* Whether machine code starts at v8->start and holds v8->address. Loads its Code. */
UNWIND_FUNCTION int v8_load_code(struct walk *walk, struct v8_walk *v8) {
    if (!walk || !v8)
        return 0;

    const struct v8_layout *layout = v8_layout(walk);
    uint64_t stream = v8->start - layout->stream_start + V8_TAG;
    uint64_t last = layout->code_size > layout->code_flags ? layout->code_size : layout->code_flags;

    if (v8_code_is_stream(layout)) {
        if (!v8_load(walk, v8, stream, V8_CODE, last) || v8->loaded != stream)
            return 0;
    } else if (!v8_load(walk, v8, stream, V8_STREAM, V8_STREAM_CODE) ||
               !v8_load(walk, v8, v8_word(v8, V8_STREAM_CODE), V8_CODE, last) ||
               v8_word(v8, V8_CODE_STREAM) != stream) {
        return 0;
    }
    return v8->address - v8->start < v8_u32(v8, layout->code_size);
}

enum v8_scan {
    V8_SCAN_GO_ON,
    V8_SCAN_FOUND,
    V8_SCAN_FAILED,
};

/*
 * Moves v8->start back, by one block at most, to the next place that has two pointers where a
 * stream's would be. Machine code seldom looks like that.
 */
UNWIND_FUNCTION int v8_scan_back(struct walk *walk, struct v8_walk *v8) {
    if (!walk || !v8)
        return V8_SCAN_FAILED;

    uint64_t header_size = v8_layout(walk)->stream_start;
    uint64_t header = v8->start - V8_CODE_ALIGNMENT - header_size;
    uint64_t block = header & -(uint64_t)V8_SCAN_SIZE;

    if (bpf_probe_read_user(v8->scanned, sizeof(v8->scanned), (const void *)block))
        return V8_SCAN_FAILED;
    for (int i = 0; i < V8_SCAN_SIZE / V8_CODE_ALIGNMENT && header >= block; i++) {
        uint64_t index = header / V8_WORD;

        opaque(index);
        index &= V8_SCAN_SIZE / V8_WORD - 2;
        v8->start = header + header_size;
        if (v8_is_object(v8->scanned[index]) && v8_is_object(v8->scanned[index + 1]))
            return v8_load_code(walk, v8) ? V8_SCAN_FOUND : V8_SCAN_GO_ON;
        header -= V8_CODE_ALIGNMENT;
    }
    return V8_SCAN_GO_ON;
}

/*
 * Loads the Code that holds v8->address. A function's own pointer to its code would not do: it is
 * another's after a change of tier, and never that of a loop that was compiled while it ran.
 */
V8_INLINE _Bool v8_find_code(struct walk *walk, struct v8_walk *v8) {
    uint64_t line = v8->address / V8_CODE_ALIGNMENT;
    uint16_t *hint = &v8->hints[v8_mix(0, line) >> (64 - V8_HINT_BITS)];

    v8->start = (line - *hint) * V8_CODE_ALIGNMENT;
    if (v8_load_code(walk, v8))
        return 1;

    int scan = V8_SCAN_GO_ON;
    v8->start = (line + 1) * V8_CODE_ALIGNMENT;
    for (int i = 0; i < V8_SCAN_STEPS && scan == V8_SCAN_GO_ON; i++)
        scan = v8_scan_back(walk, v8);
    if (scan != V8_SCAN_FOUND)
        return 0;
    *hint = line - v8->start / V8_CODE_ALIGNMENT;
    return 1;
}
