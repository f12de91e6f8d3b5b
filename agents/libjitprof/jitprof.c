/* SPDX-License-Identifier: MIT */
/* The public calls, and what each does when its record cannot be had. See layout.h first. */
#include <errno.h>
#include <jitprof/jitprof.h>
#include <string.h>

#include "agents/libjitprof/announce.h"
#include "agents/libjitprof/encode.h"
#include "agents/libjitprof/ring.h"
#include "agents/libjitprof/rules.h"
#include "agents/libjitprof/sweep.h"
#include "lib/base/clock.h"

/* All records start alike. A load has `code` and a remark has `owner`, to give their attributes. */
struct announcement {
    union {
        struct jitprof_wire_range range;
        struct jitprof_wire_move move;
        struct jitprof_wire_remark remark;
    };
    const struct jitprof_code *code;
    const struct jitprof_owner *owner;
    const char *reason;
    const void *whole; /* the record, if the caller has encoded it */
};

static size_t fixed_size(enum jitprof_wire_type type) {
    return type == JITPROF_WIRE_REMARK ? sizeof(struct jitprof_wire_remark)
                                       : sizeof(struct jitprof_wire_range);
}

/* Whether names would be wrong without it. */
static bool is_urgent(const struct announcement *what) {
    return !what->code && !what->owner && !what->whole;
}

static struct jitprof_wire_header header_of(enum jitprof_wire_type type, size_t attributes_size) {
    return (struct jitprof_wire_header){
        .version = JITPROF_WIRE_VERSION,
        .type = type,
        .size = (uint32_t)(fixed_size(type) + attributes_size),
    };
}

/* Returns -ESTALE if it has to be done again. */
static int try_append(struct registry *registry, const struct announcement *what) {
    uint32_t size = what->range.header.size;
    size_t fixed = fixed_size(what->range.header.type);
    uint64_t position;

    if (what->code && registry->full)
        return -ENOSPC;
    int error =
        ring_reserve(registry, size, is_urgent(what) ? RING_URGENT : RING_ORDINARY, &position);
    if (error)
        return error;

    void *record = &ring_entry(registry, position)->record;
    void *attributes = mempcpy(record, &what->range, fixed);
    if (what->code)
        encode_attributes(what->code, attributes, size - fixed);
    else if (what->owner)
        encode_remark(what->owner, what->reason, attributes, size - fixed);
    else if (what->whole)
        memcpy(record, what->whole, size);
    return ring_commit(registry, position, REGISTRY_ANNOUNCED) ? 0 : -ESTALE;
}

static void void_all_names(struct registry *registry) {
    uint64_t now = clock_now();
    uint64_t seen = shared_load(&registry->header->void_time);

    while (seen < now && !shared_replace(&registry->header->void_time, &seen, now))
        continue;
}

static int announce(struct announcement *what) {
    struct registry *registry;
    int error;

    do {
        registry = registry_get(&error);
        if (!registry)
            return error;
        what->range.time = clock_now();
        error = try_append(registry, what);
    } while (error == -ESTALE);

    if (error && is_urgent(what))
        void_all_names(registry);
    if (what->range.header.type == JITPROF_WIRE_UNLOAD)
        sweep_note_unload(registry, what->range.size);
    sweep_if_due(registry);
    return error;
}

static int unload(uint64_t address, uint64_t size) {
    return announce(
        &(struct announcement){.range = {header_of(JITPROF_WIRE_UNLOAD, 0), 0, address, size}});
}

static int load(const struct jitprof_code *code) {
    /* A program built against a later header is served as long as it uses nothing new. */
    for (size_t i = sizeof(*code); i < code->struct_size; i++)
        if (((const uint8_t *)code)[i])
            return -E2BIG;
    int error = encode_check(code);
    if (error)
        return error;

    size_t size = encode_attributes(code, NULL, 0);
    if (size > JITPROF_WIRE_RECORD_MAX - sizeof(struct jitprof_wire_range))
        return -E2BIG;
    return announce(&(struct announcement){
        .range = {header_of(JITPROF_WIRE_LOAD, size), 0, (uintptr_t)code->address, code->size},
        .code = code,
    });
}

static void count_refusal(void) {
    int error;
    struct registry *registry = registry_get(&error);

    if (registry)
        __atomic_add_fetch(&registry->header->refused, 1, __ATOMIC_RELAXED);
}

int announce_whole(const struct jitprof_wire_header *header) {
    int error = announce(&(struct announcement){.range = {*header}, .whole = header});

    if (error)
        count_refusal();
    return error;
}

int jitprof_load(const struct jitprof_code *code) {
    if (!code || code->struct_size < sizeof(*code) || !code->size ||
        rules_range_wraps((uintptr_t)code->address, code->size))
        return -EINVAL;

    int error = load(code);
    if (error) {
        /* The code will run all the same, and must not do so under the name of what it replaced. */
        unload((uintptr_t)code->address, code->size);
        count_refusal();
    }
    return error;
}

int jitprof_move(const void *from, const void *to, size_t size) {
    uint64_t source = (uintptr_t)from;
    uint64_t target = (uintptr_t)to;

    if (!size || rules_range_wraps(source, size) || rules_range_wraps(target, size))
        return -EINVAL;
    if (source == target)
        return 0;

    /* The region may have no name, and the names where it lands must end even so. */
    uint64_t distance = target > source ? target - source : source - target;
    uint64_t uncovered = distance < size ? distance : size;
    int error = unload(target > source ? target + size - uncovered : target, uncovered);
    if (error)
        return error;
    return announce(
        &(struct announcement){.move = {header_of(JITPROF_WIRE_MOVE, 0), 0, source, target}});
}

int jitprof_unload(const void *address, size_t size) {
    if (rules_range_wraps((uintptr_t)address, size))
        return -EINVAL;
    return unload((uintptr_t)address, size);
}

int jitprof_remark(const struct jitprof_owner *owner, enum jitprof_remark_kind kind,
                   const char *reason, uint32_t total) {
    if (!owner || !rules_remark_known(kind))
        return -EINVAL;

    size_t size = encode_remark(owner, reason, NULL, 0);
    int error = size > JITPROF_WIRE_RECORD_MAX - sizeof(struct jitprof_wire_remark)
                    ? -E2BIG
                    : announce(&(struct announcement){
                          .remark = {header_of(JITPROF_WIRE_REMARK, size), 0, kind, total},
                          .owner = owner,
                          .reason = reason,
                      });
    if (error)
        count_refusal();
    return error;
}
