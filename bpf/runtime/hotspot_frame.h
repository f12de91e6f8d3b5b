/* What each kind of HotSpot frame needs: finding its blob, and moving on to a caller. */
#pragma once

typedef void *hotspot_source;

static __always_inline _Bool hotspot_read(hotspot_source source, uint64_t address, void *data,
                                          uint32_t size) {
    return !bpf_probe_read_user(data, size, (const void *)address);
}

#include "bpf/runtime/hotspot_objects.h"
#include "bpf/runtime/hotspot_x86_64.h"

#define HOTSPOT_FRAME_MAX (64 << 10) /* bytes, beyond which a pointer is not to a nearby frame */
#define HOTSPOT_SEARCH_SLOTS 48

struct hotspot_blob {
    uint64_t address;
    uint64_t name;
    uint64_t code;
    uint64_t frame_size; /* in bytes, with the return address; 0 if it does not say */
    uint64_t frame_complete;
    /* The rest is for an nmethod. */
    uint64_t verified_entry;
    uint64_t deopt_handler, deopt_mh_handler;
    int32_t original_pc;
    uint32_t compile_id;
    _Bool is_nmethod;
};

struct hotspot_scratch {
    struct hotspot_header header;
    struct hotspot_blob blob;      /* the present frame's */
    struct hotspot_blob candidate; /* its caller's, perhaps */
    struct hotspot_method method;
    struct hotspot_code code;
    struct hotspot_anchor anchor;
    struct runtime_note note;
};

/* What a walk remembers from frame to frame. */
struct hotspot_walk {
    uint64_t anchor;      /* the address of the one that applies, if that is not the thread's own */
    uint64_t java_sp;     /* of the latest frame in the code cache */
    uint64_t skeleton_pc; /* of interpreted frames that deoptimisation has yet to fill in */
    uint64_t passed;      /* HOTSPOT_MARK_INNERMOST, once that frame has been */
    /* While it is in the heap: */
    uint64_t entry, continuation, chunk, chunk_end;
};

_Static_assert(sizeof(struct hotspot_walk) <= sizeof(((struct walk *)0)->runtime_state), "no room");

struct {
    __uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
    __uint(max_entries, 1);
    __type(key, uint32_t);
    __type(value, struct hotspot_scratch);
} hotspot_scratches SEC(".maps");

static __always_inline const struct hotspot_layout *hotspot_layout(const struct walk *walk) {
    return (const void *)&walk->process.layout;
}

static __always_inline struct hotspot_walk *hotspot_walk(struct walk *walk) {
    return (void *)walk->runtime_state;
}

static __always_inline _Bool hotspot_is_leaf(const struct walk *walk) {
    return walk->state.known == UNWIND_ALL_REGISTERS;
}

static __always_inline uint64_t hotspot_fp(const struct walk *walk) {
    return walk->state.known >> ARCH_REGISTER_FP & 1 ? walk->state.registers[ARCH_REGISTER_FP] : 0;
}

static __always_inline _Bool hotspot_is_near(uint64_t low, uint64_t high) {
    return high - low < HOTSPOT_FRAME_MAX;
}

/* 0 if it cannot be read. */
UNWIND_FUNCTION uint64_t hotspot_slot(struct walk *walk, uint64_t address) {
    uint64_t word = 0;

    walk_read(walk, address, &word);
    return word;
}

UNWIND_FUNCTION int hotspot_is_code(struct walk *walk, uint64_t address) {
    return walk && hotspot_heap_of(hotspot_layout(walk), address);
}

UNWIND_FUNCTION uint64_t hotspot_blob_at(struct walk *walk, uint64_t pc) {
    const struct hotspot_heap *heap = walk ? hotspot_heap_of(hotspot_layout(walk), pc) : NULL;

    return heap ? hotspot_blob_in(NULL, hotspot_layout(walk), heap, pc) : 0;
}

UNWIND_FUNCTION int hotspot_find_blob(struct walk *walk, struct hotspot_header *header, uint64_t pc,
                                      struct hotspot_blob *blob) {
    if (!walk || !header || !blob)
        return 0;

    const struct hotspot_layout *layout = hotspot_layout(walk);
    uint64_t address = hotspot_blob_at(walk, pc);
    if (!address || !hotspot_read(NULL, address, header, layout->nmethod_size % HOTSPOT_HEADER_MAX))
        return 0;

    int64_t words = hotspot_get(header, layout->frame_size);
    int64_t complete = hotspot_get(header, layout->frame_complete);
    blob->address = address;
    blob->name = hotspot_get(header, layout->name);
    blob->code = hotspot_get_address(header, layout->code, address);
    blob->frame_size = words > 0 ? words * ARCH_WORD : 0;
    blob->frame_complete = complete >= 0 ? blob->code + complete : UINT64_MAX;
    blob->verified_entry = hotspot_get_address(header, layout->verified_entry, blob->code);
    blob->deopt_handler = hotspot_get_address(header, layout->deopt_handler, address);
    blob->deopt_mh_handler = hotspot_get_address(header, layout->deopt_mh_handler, address);
    blob->original_pc = hotspot_get(header, layout->original_pc);
    blob->compile_id = hotspot_get(header, layout->compile_id);
    blob->is_nmethod = hotspot_get(header, layout->header_size) == layout->nmethod_size;
    return 1;
}

static __always_inline void hotspot_load_code(const struct walk *walk, struct hotspot_code *code) {
    hotspot_read(NULL, walk->state.registers[ARCH_REGISTER_PC] - HOTSPOT_CODE_BEHIND, code,
                 sizeof(*code));
}

static __always_inline int hotspot_move(struct walk *walk, uint64_t pc, uint64_t sp, uint64_t fp) {
    struct unwind_state *state = &walk->state;

    state->registers[ARCH_REGISTER_PC] = pc;
    state->registers[ARCH_REGISTER_SP] = sp;
    state->registers[ARCH_REGISTER_FP] = fp;
    state->known =
        UNWIND_BIT(ARCH_REGISTER_PC) | UNWIND_BIT(ARCH_REGISTER_SP) | UNWIND_BIT(ARCH_REGISTER_FP);
    state->walker = PROFILE_WALKER_RUNTIME;
    state->frameless = 0;
    return UNWIND_GO_ON;
}

/* Returns to the address in `slot`. If `saved`, the caller's frame pointer lies just below it. */
UNWIND_FUNCTION int hotspot_return(struct walk *walk, uint64_t slot, int saved) {
    if (!walk)
        return UNWIND_ENDED;

    uint64_t fp = saved ? hotspot_slot(walk, slot - ARCH_WORD) : hotspot_fp(walk);
    return hotspot_move(walk, hotspot_slot(walk, slot), slot + ARCH_WORD, fp);
}

/*
 * Whether hotspot_return() would lead to a Java frame that hangs together. Stacks are littered
 * with old return addresses, so a guess needs more than that the slot points to code.
 */
UNWIND_FUNCTION int hotspot_leads_on(struct walk *walk, struct hotspot_scratch *scratch,
                                     uint64_t slot, int saved) {
    if (!walk || !scratch)
        return 0;

    const struct hotspot_layout *layout = hotspot_layout(walk);
    uint64_t pc = hotspot_slot(walk, slot);
    if (!hotspot_is_code(walk, pc))
        return 0;
    if (hotspot_within(layout->interpreter, pc) || pc == layout->call_stub_return)
        return hotspot_is_near(slot,
                               saved ? hotspot_slot(walk, slot - ARCH_WORD) : hotspot_fp(walk));
    if (!hotspot_find_blob(walk, &scratch->header, pc, &scratch->candidate))
        return 0;
    if (!scratch->candidate.is_nmethod)
        return 1;

    /* C1 pushes two arguments for its subtype check. */
    uint64_t next = slot + scratch->candidate.frame_size;
    return hotspot_is_code(walk, hotspot_slot(walk, next)) ||
           hotspot_is_code(walk, hotspot_slot(walk, next + 2 * ARCH_WORD));
}

/* The first slot that leads on, of those `stride` apart from `slot` upwards; or 0. */
UNWIND_FUNCTION uint64_t hotspot_search(struct walk *walk, struct hotspot_scratch *scratch,
                                        uint64_t slot, uint64_t stride, int saved) {
    for (int i = 0; i < HOTSPOT_SEARCH_SLOTS; i++, slot += stride)
        if (hotspot_leads_on(walk, scratch, slot, saved))
            return slot;
    return 0;
}

/* The first slot from `address` up that can hold the return address of a compiled frame. */
static __always_inline uint64_t hotspot_align_slot(uint64_t address) {
    return address | (HOTSPOT_STACK_ALIGNMENT - ARCH_WORD);
}

/* Reports the present frame with the scratch's note. False at the depth limit. */
static __always_inline _Bool hotspot_report(struct walk *walk, struct hotspot_scratch *scratch,
                                            uint64_t address) {
    return walk_report_noted(walk, UNWIND_FRAME(address, walk->state.walker), &scratch->note);
}

static __always_inline void hotspot_note_stub(const struct walk *walk,
                                              struct hotspot_scratch *scratch) {
    scratch->note =
        (struct runtime_note){{walk->state.registers[ARCH_REGISTER_PC], scratch->blob.name},
                              scratch->blob.address,
                              .detail = HOTSPOT_STUB};
}
