#include "client/query/sites.h"

#include <inttypes.h>

#include "client/query/category.h"

#define USES_CACHED 64

/* What a function or a scope is, before the view has its say. */
struct identity {
    uint32_t entry;
    uint32_t marks;
};

/* Most frames of an owner have the identity of the one before. */
struct known_owner {
    struct identity identity;
    uint32_t frame;  /* the last that was looked up, or 0 */
    uint32_t mapper; /* the only one that it holds for, or 0 for all */
};

struct expansion {
    const struct native_chain *chain; /* or NULL */
    uint32_t mapper;                  /* the last that it was looked up for */
    uint32_t first;                   /* in `expanded` */
};

/* A process's use of a binary. The strings are the segment's. */
struct use {
    const char *module, *build_id;
    uint32_t mapper;
    struct native *native;
};

struct known_focus {
    uint32_t mapper; /* plus one, so that 0 is not yet known */
    bool passes;
};

struct sites {
    enum query_by by;
    const struct shape *shape;
    struct entries *entries;
    struct sourcemaps *sourcemaps;
    struct natives *natives;
    const struct profile_batch *batch;
    GArray *marks; /* of uint8_t, by entry */

    /* By the segment's ids. A bare entry is stored plus one. */
    GArray *owners;     /* of struct known_owner */
    GArray *frames;     /* of struct known_frame */
    GArray *expansions; /* by frame */
    GArray *expanded;   /* of struct frame_site */
    GArray *threads;
    GArray *stacks; /* of struct known_focus */
    struct use uses[USES_CACHED];
    uint32_t ends[PROFILE_END_COUNT];
};

struct sites *sites_new(enum query_by by, const struct shape *shape, struct entries *entries,
                        struct sourcemaps *sourcemaps, struct natives *natives) {
    struct sites *sites = g_new(struct sites, 1);

    *sites = (struct sites){
        .by = by,
        .shape = shape,
        .entries = entries,
        .sourcemaps = sourcemaps,
        .natives = natives,
        .marks = g_array_new(false, true, sizeof(uint8_t)),
        .owners = g_array_new(false, true, sizeof(struct known_owner)),
        .frames = g_array_new(false, false, sizeof(struct known_frame)),
        .expansions = g_array_new(false, true, sizeof(struct expansion)),
        .expanded = g_array_new(false, false, sizeof(struct frame_site)),
        .threads = g_array_new(false, true, sizeof(uint32_t)),
        .stacks = g_array_new(false, true, sizeof(struct known_focus)),
    };
    return sites;
}

void sites_free(struct sites *sites) {
    if (!sites)
        return;
    g_array_unref(sites->marks);
    g_array_unref(sites->owners);
    g_array_unref(sites->frames);
    g_array_unref(sites->expansions);
    g_array_unref(sites->expanded);
    g_array_unref(sites->threads);
    g_array_unref(sites->stacks);
    g_free(sites);
}

static void add_frames(struct sites *sites, const struct profile_batch *batch) {
    guint id = sites->frames->len;
    struct known_frame *known = (void *)g_array_set_size(sites->frames, batch->n_frames)->data;

    for (; id < batch->n_frames; id++) {
        bool is_scope = frame_is_scope(&batch->frames[id]);

        known[id] =
            (struct known_frame){.is_engine = !is_scope && !tier_is_managed(batch->frames[id].tier),
                                 .is_scope = is_scope};
    }
}

void sites_follow(struct sites *sites, const struct profile_batch *batch) {
    sites->batch = batch;
    if (batch->new_names) {
        memset(sites->uses, 0, sizeof(sites->uses));
        g_array_set_size(sites->owners, 0);
        g_array_set_size(sites->frames, 0);
        g_array_set_size(sites->expansions, 0);
        g_array_set_size(sites->expanded, 0);
        g_array_set_size(sites->threads, 0);
    }
    if (batch->new_stacks)
        g_array_set_size(sites->stacks, 0);
    g_array_set_size(sites->owners, batch->n_owners);
    add_frames(sites, batch);
    g_array_set_size(sites->threads, batch->n_threads);
    if (sites->natives)
        g_array_set_size(sites->expansions, batch->n_frames);
    if (sites->shape->focus)
        g_array_set_size(sites->stacks, batch->n_stacks);
}

const struct known_frame *sites_known(const struct sites *sites) {
    return (void *)sites->frames->data;
}

uint32_t sites_mapper(const struct sites *sites, const struct profile_sample *sample) {
    return sites->sourcemaps || sites->natives ? sites->batch->threads[sample->thread].process : 0;
}

static struct entry owner_entry(bool lines, const struct profile_frame *frame,
                                const struct profile_owner *owner, const struct shown *shown) {
    if (frame_is_scope(frame))
        return (struct entry){.kind = ENTRY_SCOPE, .name = owner->name};
    if (frame_is_class(frame))
        return (struct entry){.kind = ENTRY_CLASS, .name = *owner->name ? owner->name : "object"};
    if (frame->unnamed)
        return (struct entry){
            .kind = ENTRY_UNNAMED,
            .name = owner->name,
            .module = owner->module,
            .reason = profile_unnamed_names[frame->unnamed],
        };
    return (struct entry){
        .kind = ENTRY_FUNCTION,
        .name = shown->name,
        .script = shown->script,
        .source_script = lines ? shown->source_script : NULL,
        .module = owner->module,
        .line = shown->line,
        .column = shown->column,
        .source_line = lines ? shown->source_line : 0,
    };
}

static unsigned find_marks(struct sites *sites, uint32_t entry, bool engine) {
    const struct shape *shape = sites->shape;
    bool glue = engine && shape->native == NATIVE_ONE;
    bool deep = engine && shape->fold_deep;
    unsigned marks = MARK_KNOWN;

    if (!shape->focus && !shape->collapse && !glue && !deep)
        return marks;

    const char *name = entries_name(sites->entries, entry);
    if (shape->focus && g_regex_match(shape->focus, name, 0, NULL))
        marks |= MARK_FOCUS;
    if (shape->collapse && g_regex_match(shape->collapse, name, 0, NULL))
        marks |= MARK_COLLAPSE;
    if (deep && engine_lists(ENGINE_DEEP, name))
        marks |= MARK_DEEP;
    if (glue && engine_lists(ENGINE_GLUE, name))
        marks |= MARK_GLUE;
    return marks;
}

/* The sizes between two powers of two, as a new string. */
static char *name_sizes(uint64_t size) {
    uint64_t above = size > 1 ? UINT64_C(1) << (g_bit_storage(size - 1) - 1) : 0;

    return g_strdup_printf("%" PRIu64 " to %" PRIu64 " bytes", above + 1, MAX(above * 2, 1));
}

static bool shows_lines(const struct sites *sites) {
    return sites->by == QUERY_BY_LINE || sites->shape->lines;
}

static unsigned tier_of(const struct profile_frame *frame) {
    return frame_is_scope(frame) || frame_is_class(frame) ? TIER_NONE : frame->tier;
}

static struct identity identify(struct sites *sites, const struct profile_frame *frame,
                                const struct profile_owner *owner, const struct shown *shown) {
    struct entry entry = owner_entry(shows_lines(sites), frame, owner, shown);
    uint32_t id = entries_add(sites->entries, &entry);
    unsigned tier = tier_of(frame);

    g_array_set_size(sites->marks, entries_count(sites->entries));
    uint8_t *marks = &g_array_index(sites->marks, uint8_t, id);
    if (!*marks)
        *marks = find_marks(sites, id, tier == PROFILE_TIER_STUB || tier == PROFILE_TIER_NATIVE);
    return (struct identity){id, *marks};
}

static struct frame_site site_of(struct sites *sites, const struct profile_frame *frame,
                                 const struct profile_owner *owner, struct identity identity) {
    struct site site = {identity.entry, tier_of(frame), frame->walker == PROFILE_WALKER_INLINED};
    g_autofree char *name = NULL;
    struct entry entry;

    if (sites->by == QUERY_BY_TIER) {
        entry = (struct entry){.kind = ENTRY_TIER, .name = profile_tier_names[frame->tier]};
    } else if (sites->by == QUERY_BY_MODULE) {
        entry = (struct entry){.kind = ENTRY_MODULE, .name = owner->module};
    } else if (sites->by == QUERY_BY_SIZE && frame_is_class(frame)) {
        name = name_sizes(frame->address);
        entry = (struct entry){.kind = ENTRY_SIZE, .name = name};
    } else if (sites->by == QUERY_STACKS && frame_is_class(frame)) {
        name = g_strdup_printf("[new %s]", entries_get(sites->entries, site.entry)->name);
        entry = (struct entry){.kind = ENTRY_CLASS, .name = name};
    } else {
        return (struct frame_site){site, identity.marks};
    }
    return (struct frame_site){{entries_add(sites->entries, &entry), site.tier}, identity.marks};
}

/* For two frames of one owner. */
static bool have_one_identity(const struct sites *sites, const struct profile_frame *a,
                              const struct profile_frame *b) {
    return a->unnamed == b->unnamed && frame_is_scope(a) == frame_is_scope(b) &&
           frame_is_class(a) == frame_is_class(b) &&
           (!shows_lines(sites) || (a->line == b->line && a->column == b->column));
}

static bool holds_for(uint32_t known_mapper, uint32_t mapper) {
    return !known_mapper || known_mapper == mapper;
}

static bool may_expand(const struct sites *sites, const struct profile_frame *frame) {
    return sites->natives && frame_is_in_binary(frame) && !tier_is_managed(frame->tier);
}

static void translate(struct sites *sites, uint32_t id, uint32_t mapper, struct known_frame *into) {
    const struct profile_batch *batch = sites->batch;
    const struct profile_frame *frame = &batch->frames[id];
    const struct profile_owner *owner = &batch->owners[frame->owner];
    struct known_owner *known = &g_array_index(sites->owners, struct known_owner, frame->owner);

    if (!known->frame || !holds_for(known->mapper, mapper) ||
        !have_one_identity(sites, frame, &batch->frames[known->frame])) {
        bool mapped = sites->sourcemaps && sourcemaps_concern(owner);
        struct shown shown =
            mapped ? sourcemaps_apply(sites->sourcemaps, &batch->processes[mapper], owner, frame)
                   : sourcemaps_unmapped(owner, frame);

        *known =
            (struct known_owner){identify(sites, frame, owner, &shown), id, mapped ? mapper : 0};
    }
    into->found = site_of(sites, frame, owner, known->identity);
    into->mapper = known->mapper;
    into->plain_for = may_expand(sites, frame) ? 0 : known->mapper ? mapper + 1 : PLAIN_FOR_ALL;
}

static struct known_frame *find_frame(struct sites *sites, uint32_t id, uint32_t mapper) {
    struct known_frame *known = &g_array_index(sites->frames, struct known_frame, id);

    if (!known->found.marks || !holds_for(known->mapper, mapper))
        translate(sites, id, mapper, known);
    return known;
}

struct frame_site sites_frame(struct sites *sites, uint32_t id, uint32_t mapper) {
    return find_frame(sites, id, mapper)->found;
}

/* A native function is known by its name and its binary, with or without debug information. */
static void add_expanded(struct sites *sites, struct profile_frame frame,
                         const struct profile_owner *owner, const struct native_chain *chain) {
    for (uint32_t i = 0; i < chain->count; i++) {
        const struct native_place *place = &chain->places[i];
        struct shown shown = {.name = *place->name ? place->name : owner->name,
                              .source_script = place->source_script,
                              .source_line = place->source_line};

        frame.unnamed = *shown.name ? PROFILE_NAMED : frame.unnamed;
        frame.walker = i ? PROFILE_WALKER_INLINED : frame.walker;

        struct frame_site site =
            site_of(sites, &frame, owner, identify(sites, &frame, owner, &shown));
        site.marks |= i ? MARK_GLUE : 0;
        g_array_append_val(sites->expanded, site);
    }
}

static struct native *find_native(struct sites *sites, const struct profile_owner *owner,
                                  uint32_t mapper) {
    struct use *use = &sites->uses[((uintptr_t)owner->module + mapper) % USES_CACHED];

    if (use->module != owner->module || use->build_id != owner->build_id || use->mapper != mapper)
        *use = (struct use){owner->module, owner->build_id, mapper,
                            natives_find(sites->natives, &sites->batch->processes[mapper],
                                         owner->module, owner->build_id)};
    return use->native;
}

static const struct expansion *find_expansion(struct sites *sites, uint32_t id, uint32_t mapper) {
    struct expansion *known = &g_array_index(sites->expansions, struct expansion, id);

    if (known->mapper == mapper)
        return known;

    /* Another process may have another file, or still reach the one that was missing. */
    const struct profile_frame *frame = &sites->batch->frames[id];
    const struct profile_owner *owner = &sites->batch->owners[frame->owner];
    if (known->chain && *owner->build_id)
        return known;

    struct native *native = find_native(sites, owner, mapper);
    const struct native_chain *chain = frame->unnamed || native_has_dwarf_at(native, frame->address)
                                           ? native_locate(native, frame->address)
                                           : NULL;
    if (chain && chain != known->chain) {
        known->first = sites->expanded->len;
        add_expanded(sites, *frame, owner, chain);
    }
    *known = (struct expansion){chain, mapper, known->first};
    return known;
}

const struct frame_site *sites_expand(struct sites *sites, uint32_t id, uint32_t mapper,
                                      size_t *count) {
    const struct expansion *expansion =
        may_expand(sites, &sites->batch->frames[id]) ? find_expansion(sites, id, mapper) : NULL;

    if (expansion && expansion->chain) {
        *count = expansion->chain->count;
        return &g_array_index(sites->expanded, struct frame_site, expansion->first);
    }

    struct known_frame *known = find_frame(sites, id, mapper);
    if (expansion)
        known->plain_for = mapper + 1;
    *count = 1;
    return &known->found;
}

static struct entry thread_entry(enum query_by by, const struct profile_thread *thread,
                                 const struct profile_process *process) {
    if (by == QUERY_BY_CGROUP)
        return (struct entry){.kind = ENTRY_CGROUP, .name = process->cgroup};

    struct entry entry = {.pid = process->pid,
                          .start_ns = process->start_ns,
                          .machine = profile_machine(process),
                          .host = process->host};
    if (by == QUERY_BY_THREAD) {
        entry.kind = ENTRY_THREAD;
        entry.name = *thread->name ? thread->name : process->comm;
        entry.tid = thread->tid;
    } else {
        entry.kind = ENTRY_PROCESS;
        entry.name = process->comm;
        entry.processes = 1;
    }
    return entry;
}

struct site sites_thread(struct sites *sites, uint32_t id, unsigned tier) {
    const struct profile_thread *thread = &sites->batch->threads[id];
    uint32_t *known = &g_array_index(sites->threads, uint32_t, id);

    if (!*known) {
        struct entry entry =
            thread_entry(sites->by, thread, &sites->batch->processes[thread->process]);

        *known = entries_add(sites->entries, &entry) + 1;
    }
    return (struct site){*known - 1, tier};
}

struct site sites_truncated(struct sites *sites, enum profile_end end) {
    uint32_t *known = &sites->ends[end];

    if (!*known) {
        struct entry entry = {.kind = ENTRY_TRUNCATED, .reason = profile_end_names[end]};

        *known = entries_add(sites->entries, &entry) + 1;
    }
    return (struct site){*known - 1, TIER_NONE};
}

struct site sites_empty(struct sites *sites) {
    struct entry entry = {.kind = ENTRY_UNNAMED, .name = "[no frames]", .reason = "no_frames"};

    return (struct site){entries_add(sites->entries, &entry), TIER_NONE};
}

bool sites_folds(const struct sites *sites, uint32_t entry) {
    return entry < sites->marks->len && g_array_index(sites->marks, uint8_t, entry) & MARK_FOLDS;
}

static bool is_focus(struct sites *sites, uint32_t frame, uint32_t mapper) {
    size_t count;
    const struct frame_site *all = sites_expand(sites, frame, mapper, &count);

    while (count--)
        if (all[count].marks & MARK_FOCUS)
            return true;
    return false;
}

bool sites_in_focus(struct sites *sites, const struct profile_sample *sample) {
    const struct profile_stack *stacks = sites->batch->stacks;
    struct known_focus *known = (void *)sites->stacks->data;
    uint32_t mapper = sites_mapper(sites, sample), decider = sample->stack;

    for (; decider && known[decider].mapper != mapper + 1; decider = stacks[decider].parent) {
        if (is_focus(sites, stacks[decider].frame, mapper)) {
            known[decider] = (struct known_focus){mapper + 1, true};
            break;
        }
    }

    bool passes = decider && known[decider].passes;
    for (uint32_t stack = sample->stack; stack != decider; stack = stacks[stack].parent)
        known[stack] = (struct known_focus){mapper + 1, passes};
    return passes;
}
