/*
 * Defines frames in a sample's segment, and remembers their ids.
 *
 * Nearly every frame has been seen before, so one direct-mapped cache answers most of them. The
 * subject is whose address it is: a stamp, a module, or the kernel. A process changes its
 * stamp before any span that an entry points to is freed.
 */
#pragma once

#include "daemon/resolver/namer.h"

#define CACHE_BITS 14

struct cached {
    uint64_t frame;
    uint32_t subject;
    uint32_t serial;
    uint32_t id;
    uint32_t scope; /* the frame of the scope that this code puts its thread in, or 0 */
    uint8_t unnamed : 5;
    bool managed : 1;
    bool allocates : 1;  /* it only passes its caller's request on to malloc */
    bool interprets : 1; /* it is the machine frame of interpreted functions */
    uint8_t n_inlined;
    uint16_t inlined;
    const struct span *valid; /* the entry holds while this lives */
    const struct span *tabled;
    struct module *module;
};

extern struct cached frames_cache[1U << CACHE_BITS];

static inline struct cached *frames_slot(const struct naming *naming, uint64_t frame,
                                         uint32_t salt) {
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;

    salt += (uint32_t)(naming->segment->serial * golden_ratio);
    return &frames_cache[((frame ^ (uint64_t)salt << 32) * golden_ratio) >> (64 - CACHE_BITS)];
}

static inline bool frames_holds(const struct cached *slot, const struct naming *naming,
                                uint64_t frame) {
    return slot->id && slot->frame == frame && slot->serial == (uint32_t)naming->segment->serial;
}

static inline struct profile_owner frames_symbol(const char *name, const char *module,
                                                 const char *build_id) {
    return (struct profile_owner){name, "", .module = module, .build_id = build_id};
}

static inline struct profile_frame frames_plain(uint64_t frame, enum profile_tier tier,
                                                enum profile_unnamed unnamed) {
    return (struct profile_frame){.address = UNWIND_FRAME_ADDRESS(frame),
                                  .variant = "",
                                  .tier = (uint8_t)tier,
                                  .walker = UNWIND_FRAME_WALKER(frame),
                                  .unnamed = (uint8_t)unnamed};
}

struct cached frames_define(const struct naming *naming, const struct profile_owner *owner,
                            const struct profile_frame *frame);

/* With the functions that are inlined there. `described` has the members that are not the code's.
 */
struct cached frames_define_code(const struct naming *naming, const struct version *version,
                                 uint64_t offset, struct profile_frame described);

/* These add to the sample's stack. */
void frames_push(struct naming *naming, const struct cached *named, uint8_t walker);
void frames_push_unread(struct naming *naming, uint8_t walker);

/* Tells the keeper that the sample is running this version. */
void frames_keep(struct naming *naming, struct version version);
