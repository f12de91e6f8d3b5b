#include "daemon/resolver/namer.h"

#include "daemon/alloc/sample.h"
#include "daemon/codemap/describe.h"
#include "daemon/resolver/frames.h"
#include "daemon/sampler/sampler.h"

#define KERNEL_MODULE "[kernel]"
#define KERNEL_SUBJECT 0
#define MODULE_SUBJECT(id) (UINT32_C(1) << 31 | (id))

void namer_add_kernel(struct naming *naming, uint64_t address) {
    struct cached *slot = frames_slot(naming, address, KERNEL_SUBJECT);

    if (!frames_holds(slot, naming, address) || slot->subject != KERNEL_SUBJECT) {
        struct profile_owner owner =
            frames_symbol(sampler_kernel_symbol(address), KERNEL_MODULE, "");
        struct profile_frame frame =
            frames_plain(UNWIND_FRAME(0, PROFILE_WALKER_KERNEL), PROFILE_TIER_KERNEL,
                         *owner.name ? PROFILE_NAMED : PROFILE_UNNAMED_NO_SYMBOL);

        *slot = frames_define(naming, &owner, &frame);
        slot->frame = address;
    }
    frames_push(naming, slot, PROFILE_WALKER_KERNEL);
}

static bool is_interpreter(const struct runtime *runtime, const char *symbol) {
    return runtime && runtime->interpreter && symbol &&
           g_str_has_prefix(symbol, runtime->interpreter);
}

/* Cached by ELF address too, for the next process that runs the same binary. */
static struct cached name_native(const struct naming *naming, const struct mapping *mapping,
                                 struct placement found, uint64_t frame) {
    struct module *module = found.module;
    uint32_t subject = MODULE_SUBJECT(module->id);

    frame = UNWIND_FRAME(UNWIND_FRAME_ADDRESS(UNWIND_FRAME_ADDRESS(frame) - found.bias),
                         UNWIND_FRAME_WALKER(frame));

    struct cached *slot = frames_slot(naming, frame, subject);
    if (!frames_holds(slot, naming, frame) || slot->subject != subject) {
        const char *symbol = binary_symbol(module->binary, UNWIND_FRAME_ADDRESS(frame));
        struct profile_owner owner =
            frames_symbol(symbol ?: "", mapping_path(mapping), module->build_id);
        struct profile_frame described =
            frames_plain(frame, binary_tier(module->binary, UNWIND_FRAME_ADDRESS(frame), symbol),
                         symbol ? PROFILE_NAMED : PROFILE_UNNAMED_NO_SYMBOL);

        *slot = frames_define(naming, &owner, &described);
        slot->frame = frame;
        slot->subject = subject;
        slot->allocates = alloc_is_wrapper(symbol);
        slot->interprets = is_interpreter(module->binary->runtime, symbol);
    }
    return *slot;
}

static struct cached name_unknown(const struct naming *naming, const struct mapping *mapping,
                                  uint64_t frame) {
    struct profile_owner owner = frames_symbol("", mapping ? mapping_path(mapping) : "", "");
    struct profile_frame described =
        frames_plain(frame, PROFILE_TIER_NATIVE,
                     mapping ? PROFILE_UNNAMED_NO_BINARY : PROFILE_UNNAMED_NO_MAPPING);

    described.address = 0;
    return frames_define(naming, &owner, &described);
}

static struct cached name_nameless(const struct naming *naming, uint64_t frame) {
    struct process *process = naming->process;
    struct profile_owner owner = frames_symbol("", CODEMAP_MODULE, "");
    struct profile_frame described =
        frames_plain(frame, PROFILE_TIER_JIT,
                     naming->blind                   ? PROFILE_UNNAMED_UNREAD
                     : process_name_sources(process) ? PROFILE_UNNAMED_NOT_ANNOUNCED
                                                     : PROFILE_UNNAMED_NO_CODE_MAP);

    described.process = naming->process_id;
    struct cached named = frames_define(naming, &owner, &described);
    process->feed.lacking = true;
    if (!naming->aside)
        late_watch(&process->late, described.address, named.id, false, process->target.uid);
    return named;
}

static struct cached name_region(const struct naming *naming, const struct region *region,
                                 uint64_t frame) {
    struct profile_frame described = frames_plain(frame, PROFILE_TIER_JIT, PROFILE_NAMED);
    struct profile_owner owner;

    if (!region_is_ambiguous(region, naming->time)) {
        struct version version = process_version_of(naming->process, region);

        return frames_define_code(naming, &version, described.address - version.start, described);
    }

    g_autofree char *name = describe_ambiguous(region->code, region->rival, &owner, &described);
    described.process = naming->process_id;
    return frames_define(naming, &owner, &described);
}

/*
 * Whether a region names code inside a binary. Maps and dumps only fill in for missing symbols: V8
 * lists one of its two mappings of its builtins, which must not make each of them two owners.
 */
static bool overrides(const struct region *region, const struct mapping *mapping,
                      enum profile_unnamed unnamed) {
    return region->arrived >= mapping->span.born &&
           (unnamed || region->layer == CODE_LAYER_ANNOUNCED);
}

/* Sets `valid` only if the result may be cached. */
static struct cached name_in_mapping(struct naming *naming, struct mapping *mapping,
                                     struct placement found, uint64_t frame) {
    struct process *process = naming->process;
    uint64_t address = UNWIND_FRAME_ADDRESS(frame);
    bool generated = found.place == UNWIND_PLACE_GENERATED;
    bool inherited;
    const struct region *region = codemap_find(&process->code, address, naming->time, &inherited);
    struct cached named = {0};

    if (found.place == UNWIND_PLACE_NATIVE)
        named = name_native(naming, mapping, found, frame);
    else if (!generated)
        named = name_unknown(naming, mapping, frame);
    if (region && (generated || overrides(region, mapping, named.unnamed)))
        named = name_region(naming, region, frame);
    else if (generated)
        named = name_nameless(naming, frame);
    if (region && generated && region->layer == CODE_LAYER_JITDUMP && !naming->aside)
        late_watch(&process->late, address, named.id, true, process->target.uid);

    bool by_own_region = region && generated && !inherited;
    bool settled = named.unnamed != PROFILE_UNNAMED_AMBIGUOUS &&
                   found.place != UNWIND_PLACE_PENDING &&
                   (by_own_region || !generated || naming->time >= process->code.changed);

    named.frame = frame;
    named.subject = by_own_region || (found.module && !region && !named.unnamed)
                        ? process->named_stamp
                        : process->other_stamp;
    named.valid = !settled ? NULL : by_own_region ? &region->span : &mapping->span;
    named.module = found.module;
    named.tabled = found.module                                  ? &mapping->span
                   : region && generated && region->code->unwind ? &region->span
                                                                 : NULL;
    /* That span is the parent's, which frees it without regard to our stamps. */
    if (named.tabled && generated && inherited)
        named.valid = NULL;
    return named;
}

static bool name_afresh(struct naming *naming, uint64_t frame, struct cached *named) {
    struct process *process = naming->process;
    struct mapping *mapping =
        space_find(&process->space, UNWIND_FRAME_ADDRESS(frame), naming->time);

    if (!mapping) {
        *named = name_unknown(naming, NULL, frame);
        return true;
    }

    struct placement found = process_place(process, mapping);
    if (found.place == UNWIND_PLACE_PENDING && !naming->overdue)
        return false;
    *named = name_in_mapping(naming, mapping, found, frame);
    return true;
}

static void keep_region(struct naming *naming, uint64_t address) {
    const struct region *region = codemap_find(&naming->process->code, address, naming->time, NULL);

    if (region && !region_is_ambiguous(region, naming->time))
        frames_keep(naming, version_of_region(region, naming->process->seed));
}

bool namer_add_user(struct naming *naming, uint64_t frame) {
    const struct process *process = naming->process;
    struct cached *slot = frames_slot(naming, frame, (uint32_t)process->target.pid);
    struct cached afresh;

    if (!frames_holds(slot, naming, frame) ||
        (slot->subject != process->named_stamp && slot->subject != process->other_stamp) ||
        !span_lives_at(slot->valid, naming->time)) {
        if (!name_afresh(naming, frame, &afresh))
            return false;
        if (afresh.valid)
            *slot = afresh;
        slot = &afresh;
    }
    if (slot->module)
        slot->module->used = naming->time;
    else if (!naming->kept)
        keep_region(naming, UNWIND_FRAME_ADDRESS(frame));
    naming->tabled = slot->tabled;
    /* Or else the stack would pass for whole without the functions that this frame runs. */
    if (naming->blind &&
        (slot->interprets || reader_interprets(&process->reader, UNWIND_FRAME_ADDRESS(frame))))
        frames_push_unread(naming, PROFILE_WALKER_INTERPRETER);
    frames_push(naming, slot, UNWIND_FRAME_WALKER(frame));
    return true;
}
