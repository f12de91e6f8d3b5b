#include "daemon/resolver/namer.h"

#include "daemon/codemap/describe.h"
#include "daemon/resolver/scopes.h"
#include "daemon/sampler/sampler.h"

#define CACHE_BITS 14
#define KERNEL_MODULE "[kernel]"
#define KERNEL_SUBJECT 0
#define MODULE_SUBJECT(id) (UINT32_C(1) << 31 | (id))

/* Bounds the work for one sample, and leaves every machine frame room. */
#define INLINED_FRAMES_UNTIL 4096

/*
 * Nearly every frame has been seen before, so one direct-mapped cache answers most of them. The
 * subject is whose address it is: a stamp, a module, or the kernel. A process changes its
 * stamp before any span that an entry points to is freed.
 */
struct cached {
    uint64_t frame;
    uint32_t subject;
    uint32_t serial;
    uint32_t id;
    uint32_t scope; /* the frame of the scope that this code puts its thread in, or 0 */
    uint8_t unnamed : 7;
    bool interprets : 1; /* it is the machine frame of interpreted functions */
    uint8_t n_inlined;
    uint16_t inlined;
    const struct span *valid; /* the entry holds while this lives */
    const struct span *tabled;
    struct module *module;
};

static struct cached cache[1U << CACHE_BITS];

/* The frames that are inlined at cached addresses, innermost first. */
static struct {
    uint32_t ids[UINT16_MAX];
    size_t used;
} inlined;

void namer_forget(void) {
    inlined.used = 0;
    memset(cache, 0, sizeof(cache));
}

static struct cached *slot_for(const struct naming *naming, uint64_t frame, uint32_t salt) {
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;

    salt += (uint32_t)(naming->segment->serial * golden_ratio);
    return &cache[((frame ^ (uint64_t)salt << 32) * golden_ratio) >> (64 - CACHE_BITS)];
}

static bool holds(const struct cached *slot, const struct naming *naming, uint64_t frame) {
    return slot->id && slot->frame == frame && slot->serial == (uint32_t)naming->segment->serial;
}

static void push(struct naming *naming, const struct cached *named, uint8_t walker) {
    for (size_t i = 0; i < named->n_inlined && naming->n_frames < INLINED_FRAMES_UNTIL; i++) {
        naming->frames[naming->n_frames++] = inlined.ids[named->inlined + i];
        naming->by_walker[PROFILE_WALKER_INLINED]++;
    }
    naming->frames[naming->n_frames++] = named->id;
    naming->by_walker[walker]++;
    if (named->scope)
        scopes_add(naming, named->scope);
    naming->unnamed[named->unnamed]++;
}

static struct cached define(const struct naming *naming, const struct profile_owner *owner,
                            const struct profile_frame *frame) {
    return (struct cached){.serial = (uint32_t)naming->segment->serial,
                           .id = profile_writer_frame(naming->segment->writer, owner, frame),
                           .unnamed = frame->unnamed};
}

static struct profile_owner symbol_in(const char *name, const char *module, const char *build_id) {
    return (struct profile_owner){name, "", .module = module, .build_id = build_id};
}

static struct profile_frame plain_frame(uint64_t frame, enum profile_tier tier,
                                        enum profile_unnamed unnamed) {
    return (struct profile_frame){.address = UNWIND_FRAME_ADDRESS(frame),
                                  .variant = "",
                                  .tier = (uint8_t)tier,
                                  .walker = UNWIND_FRAME_WALKER(frame),
                                  .unnamed = (uint8_t)unnamed};
}

void namer_add_kernel(struct naming *naming, uint64_t address) {
    struct cached *slot = slot_for(naming, address, KERNEL_SUBJECT);

    if (!holds(slot, naming, address) || slot->subject != KERNEL_SUBJECT) {
        struct profile_owner owner = symbol_in(sampler_kernel_symbol(address), KERNEL_MODULE, "");
        struct profile_frame frame =
            plain_frame(UNWIND_FRAME(0, PROFILE_WALKER_KERNEL), PROFILE_TIER_KERNEL,
                        *owner.name ? PROFILE_NAMED : PROFILE_UNNAMED_NO_SYMBOL);

        *slot = define(naming, &owner, &frame);
        slot->frame = address;
    }
    push(naming, slot, PROFILE_WALKER_KERNEL);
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

    struct cached *slot = slot_for(naming, frame, subject);
    if (!holds(slot, naming, frame) || slot->subject != subject) {
        const char *symbol = binary_symbol(module->binary, UNWIND_FRAME_ADDRESS(frame));
        struct profile_owner owner =
            symbol_in(symbol ?: "", mapping_path(mapping), module->build_id);
        struct profile_frame described =
            plain_frame(frame, binary_tier(module->binary, UNWIND_FRAME_ADDRESS(frame), symbol),
                        symbol ? PROFILE_NAMED : PROFILE_UNNAMED_NO_SYMBOL);

        *slot = define(naming, &owner, &described);
        slot->frame = frame;
        slot->subject = subject;
        slot->interprets = is_interpreter(module->binary->runtime, symbol);
    }
    return *slot;
}

static struct cached name_unknown(const struct naming *naming, const struct mapping *mapping,
                                  uint64_t frame) {
    struct profile_owner owner = symbol_in("", mapping ? mapping_path(mapping) : "", "");
    struct profile_frame described =
        plain_frame(frame, PROFILE_TIER_NATIVE,
                    mapping ? PROFILE_UNNAMED_NO_BINARY : PROFILE_UNNAMED_NO_MAPPING);

    described.address = 0;
    return define(naming, &owner, &described);
}

static struct cached name_nameless(const struct naming *naming, uint64_t frame) {
    struct process *process = naming->process;
    struct profile_owner owner = symbol_in("", CODEMAP_MODULE, "");
    struct profile_frame described =
        plain_frame(frame, PROFILE_TIER_JIT,
                    process_name_sources(process) ? PROFILE_UNNAMED_NOT_ANNOUNCED
                                                  : PROFILE_UNNAMED_NO_CODE_MAP);

    described.process = naming->process_id;
    struct cached named = define(naming, &owner, &described);
    process->feed.lacking = true;
    if (!naming->aside)
        late_watch(&process->late, described.address, named.id, false, process->target.uid);
    return named;
}

/* `described` has the members that are not the code's to say. */
static struct cached name_code(const struct naming *naming, const struct version *version,
                               uint64_t offset, struct profile_frame described) {
    const struct code *code = version->code;
    struct describer at = describe_at(code, offset);
    struct profile_owner owner;
    uint8_t walker = described.walker;
    uint8_t n_inlined = 0;

    if (inlined.used + UINT8_MAX > G_N_ELEMENTS(inlined.ids))
        namer_forget();
    described.process = naming->process_id;
    described.version = version->id;
    described.offset = (uint32_t)(described.address - version->start);
    described.walker = PROFILE_WALKER_INLINED;
    for (; at.inlinee; describe_outwards(&at)) {
        describe_frame(&at, &owner, &described);
        if (n_inlined < UINT8_MAX && naming->n_frames < INLINED_FRAMES_UNTIL)
            inlined.ids[inlined.used + n_inlined++] = define(naming, &owner, &described).id;
    }
    described.walker = walker;
    describe_frame(&at, &owner, &described);

    struct cached named = define(naming, &owner, &described);
    named.scope = code->scope ? scopes_define(naming, code->scope) : 0;
    named.inlined = (uint16_t)inlined.used;
    named.n_inlined = n_inlined;
    /* No segment has this serial, so what has lost its inlined frames is not found again. */
    if (naming->n_frames >= INLINED_FRAMES_UNTIL)
        named.serial = ~named.serial;
    inlined.used += n_inlined;
    return named;
}

static struct cached name_region(const struct naming *naming, const struct region *region,
                                 uint64_t frame) {
    struct profile_frame described = plain_frame(frame, PROFILE_TIER_JIT, PROFILE_NAMED);
    struct profile_owner owner;

    if (!region_is_ambiguous(region, naming->time)) {
        struct version version = process_version_of(naming->process, region);

        return name_code(naming, &version, described.address - version.start, described);
    }

    g_autofree char *name = describe_ambiguous(region->code, region->rival, &owner, &described);
    described.process = naming->process_id;
    return define(naming, &owner, &described);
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

static void keep(struct naming *naming, struct version version) {
    keeper_add(naming->process, naming->segment, naming->process_id, naming->time, &version);
    naming->kept = version.code->tier != PROFILE_TIER_STUB;
}

static void keep_region(struct naming *naming, uint64_t address) {
    const struct region *region = codemap_find(&naming->process->code, address, naming->time, NULL);

    if (region && !region_is_ambiguous(region, naming->time))
        keep(naming, version_of_region(region, naming->process->seed));
}

static void push_unread(struct naming *naming, uint8_t walker) {
    struct profile_owner owner = symbol_in("", CODEMAP_MODULE, "");
    struct profile_frame described =
        plain_frame(UNWIND_FRAME(0, walker), PROFILE_TIER_JIT, PROFILE_UNNAMED_UNREAD);
    struct cached named = define(naming, &owner, &described);

    push(naming, &named, walker);
}

bool namer_add_user(struct naming *naming, uint64_t frame) {
    const struct process *process = naming->process;
    struct cached *slot = slot_for(naming, frame, (uint32_t)process->target.pid);
    struct cached afresh;

    if (!holds(slot, naming, frame) ||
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
    if (slot->interprets && naming->blind)
        push_unread(naming, PROFILE_WALKER_INTERPRETER);
    push(naming, slot, UNWIND_FRAME_WALKER(frame));
    return true;
}

static bool add_unread(struct naming *naming, uint64_t frame) {
    const struct process *process = naming->process;
    uint64_t address = UNWIND_FRAME_ADDRESS(frame);

    if (address && codemap_find(&process->code, address, naming->time, NULL)) {
        const struct mapping *mapping = space_find(&process->space, address, naming->time);

        if (mapping && !mapping->file)
            return namer_add_user(naming, frame);
    }
    push_unread(naming, UNWIND_FRAME_WALKER(frame));
    return true;
}

/* What a program says of its own code counts for more than what its runtime says. */
static bool is_announced(const struct naming *naming, uint64_t frame) {
    const struct process *process = naming->process;
    const struct region *region =
        process->feed.kinds & (1U << FEED_REGISTRY | 1U << FEED_SOCKET)
            ? codemap_find(&process->code, UNWIND_FRAME_ADDRESS(frame), naming->time, NULL)
            : NULL;

    return region && region->layer == CODE_LAYER_ANNOUNCED;
}

/* A function is not taken from there: in a tail call, the frame under it is already its callee's.
 */
static bool is_listed_as_no_function(const struct naming *naming, uint64_t frame) {
    const struct region *region =
        codemap_find(&naming->process->code, UNWIND_FRAME_ADDRESS(frame), naming->time, NULL);

    return region && region->code->tier != PROFILE_TIER_BASELINE &&
           region->code->tier != PROFILE_TIER_OPTIMIZED;
}

/* What a jitdump knows too is the version that it is in frames with no note. */
static struct version version_at(const struct naming *naming, const struct runtime_note *note,
                                 struct code *code, uint64_t address) {
    const struct process *process = naming->process;
    struct version version = version_of_note(note, code, address, process->seed);
    const struct region *region =
        code->start ? codemap_find(&process->code, code->start, naming->time, NULL) : NULL;

    if (region && region->layer == CODE_LAYER_JITDUMP && region->span.start == code->start) {
        version.id = version_of_region(region, process->seed).id;
        version.size = MIN(version.size, region->span.end - region->span.start);
    }
    return version;
}

bool namer_add_noted(struct naming *naming, uint64_t frame, const struct runtime_note *note) {
    const struct known_code *known = reader_find(&naming->process->reader, note);

    if (is_announced(naming, frame))
        return namer_add_user(naming, frame);
    if (!known)
        return add_unread(naming, frame);
    if (known->code->vague && is_listed_as_no_function(naming, frame))
        return namer_add_user(naming, frame);

    /* Where in the interpreter it was says nothing about the function. */
    struct profile_frame described = plain_frame(frame, PROFILE_TIER_JIT, PROFILE_NAMED);
    if (known->code->tier == PROFILE_TIER_INTERPRETED) {
        described.address = 0;
        frame = UNWIND_FRAME(note->offset, described.walker);
    }

    struct cached *slot = slot_for(naming, frame, known->stamp);
    if (!naming->kept)
        keep(naming, version_at(naming, note, known->code, described.address));
    if (!holds(slot, naming, frame) || slot->subject != known->stamp) {
        struct version version = version_at(naming, note, known->code, described.address);

        *slot = name_code(naming, &version, note->offset, described);
        slot->frame = frame;
        slot->subject = known->stamp;
        if (known->code->vague && naming->process->feed.kinds & 1U << FEED_JITDUMP)
            late_watch(&naming->process->late, described.address, slot->id, false,
                       naming->process->target.uid);
    }
    push(naming, slot, described.walker);
    return true;
}
