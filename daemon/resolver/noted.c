/* Names the frames that come with a note from their runtime's half of the collector. */
#include "daemon/resolver/frames.h"

static bool add_unread(struct naming *naming, uint64_t frame) {
    const struct process *process = naming->process;
    uint64_t address = UNWIND_FRAME_ADDRESS(frame);

    if (address && codemap_find(&process->code, address, naming->time, NULL)) {
        const struct mapping *mapping = space_find(&process->space, address, naming->time);

        if (mapping && !mapping->file)
            return namer_add_user(naming, frame);
    }
    frames_push_unread(naming, UNWIND_FRAME_WALKER(frame));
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
    struct profile_frame described = frames_plain(frame, PROFILE_TIER_JIT, PROFILE_NAMED);
    if (known->code->tier == PROFILE_TIER_INTERPRETED) {
        described.address = 0;
        frame = UNWIND_FRAME(note->offset, described.walker);
    }

    struct cached *slot = frames_slot(naming, frame, known->stamp);
    if (!naming->kept)
        frames_keep(naming, version_at(naming, note, known->code, described.address));
    if (!frames_holds(slot, naming, frame) || slot->subject != known->stamp) {
        struct version version = version_at(naming, note, known->code, described.address);

        *slot = frames_define_code(naming, &version, note->offset, described);
        slot->frame = frame;
        slot->subject = known->stamp;
        if (known->code->vague && naming->process->feed.kinds & 1U << FEED_JITDUMP)
            late_watch(&naming->process->late, described.address, slot->id, false,
                       naming->process->target.uid);
    }
    frames_push(naming, slot, described.walker);
    return true;
}
