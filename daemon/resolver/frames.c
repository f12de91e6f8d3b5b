#include "daemon/resolver/frames.h"

#include "daemon/codemap/describe.h"
#include "daemon/resolver/scopes.h"

/* Bounds the work for one sample, and leaves every machine frame room. */
#define INLINED_FRAMES_UNTIL 4096

struct cached frames_cache[1U << CACHE_BITS];

/* The frames that are inlined at cached addresses, innermost first. */
static struct {
    uint32_t ids[UINT16_MAX];
    size_t used;
} inlined;

void namer_forget(void) {
    inlined.used = 0;
    memset(frames_cache, 0, sizeof(frames_cache));
}

void frames_push(struct naming *naming, const struct cached *named, uint8_t walker) {
    if (!named->managed && naming->n_unmanaged == naming->n_frames)
        naming->n_unmanaged++;
    if (named->allocates && naming->n_wrappers + 1 == naming->n_frames)
        naming->n_wrappers++;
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

struct cached frames_define(const struct naming *naming, const struct profile_owner *owner,
                            const struct profile_frame *frame) {
    return (struct cached){.serial = (uint32_t)naming->segment->serial,
                           .id = profile_writer_frame(naming->segment->writer, owner, frame),
                           .unnamed = frame->unnamed,
                           .managed = frame->tier <= PROFILE_TIER_OPTIMIZED};
}

struct cached frames_define_code(const struct naming *naming, const struct version *version,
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
            inlined.ids[inlined.used + n_inlined++] = frames_define(naming, &owner, &described).id;
    }
    described.walker = walker;
    describe_frame(&at, &owner, &described);

    struct cached named = frames_define(naming, &owner, &described);
    named.scope = code->scope ? scopes_define(naming, code->scope) : 0;
    named.inlined = (uint16_t)inlined.used;
    named.n_inlined = n_inlined;
    /* No segment has this serial, so what has lost its inlined frames is not found again. */
    if (naming->n_frames >= INLINED_FRAMES_UNTIL)
        named.serial = ~named.serial;
    inlined.used += n_inlined;
    return named;
}

void frames_push_unread(struct naming *naming, uint8_t walker) {
    struct profile_owner owner = frames_symbol("", CODEMAP_MODULE, "");
    struct profile_frame described =
        frames_plain(UNWIND_FRAME(0, walker), PROFILE_TIER_JIT, PROFILE_UNNAMED_UNREAD);
    struct cached named = frames_define(naming, &owner, &described);

    frames_push(naming, &named, walker);
}

void frames_keep(struct naming *naming, struct version version) {
    keeper_add(naming->process, naming->segment, naming->process_id, naming->time, &version);
    naming->kept = version.code->tier != PROFILE_TIER_STUB;
}
