/* SPDX-License-Identifier: MIT */
#include "agents/libjitprof/survey.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/param.h>

#include "agents/libjitprof/announce.h"
#include "agents/libjitprof/arch/arch.h"
#include "lib/base/clock.h"
#include "lib/profile/occupancy.h"

/* A switch's surveys are spaced so that the daemon keeps up, and the store is not flooded. */
#define NS_PER_BYTE (NS_PER_S / (512 << 10))
#define CHARGE_MIN 4096 /* bytes */
#define CREDIT_NS (NS_PER_S / 2)

_Static_assert(SURVEY_CLASSES_MAX + SURVEY_EDGES_MAX + SURVEY_ORPHANS_MAX + SURVEY_BANDS_MAX <=
                   KEYS_MAX,
               "the rooms overfill the table");

static struct pace {
    _Atomic uint64_t paid_until;
    _Atomic uint32_t skipped; /* since the last survey */
} heap_pace, marking_pace;

static unsigned admit(struct pace *pace, unsigned wanted, uint64_t now) {
    if (!wanted || pace->paid_until <= now + CREDIT_NS)
        return wanted;
    pace->skipped++;
    return 0;
}

/* Inaccessible at first, or a host that called mlockall() would fault all of it in. */
static struct jitprof_survey *map_survey(void) {
    size_t size = sizeof(struct jitprof_survey);
    void *survey = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    if (survey == MAP_FAILED)
        return NULL;
    munlock(survey, size);
    madvise(survey, size, MADV_NOHUGEPAGE);
    if (mprotect(survey, size, PROT_READ | PROT_WRITE) == 0)
        return survey;
    munmap(survey, size);
    return NULL;
}

struct jitprof_survey *jitprof_survey_begin(unsigned switches, unsigned flags) {
    unsigned wanted = jitprof_wanted(switches & (JITPROF_HEAP | JITPROF_MARKING));

    if (!wanted)
        return NULL;

    uint64_t now = clock_now();
    int saved_errno = errno;
    wanted = admit(&heap_pace, wanted & JITPROF_HEAP, now) |
             admit(&marking_pace, wanted & JITPROF_MARKING, now);

    struct jitprof_survey *survey = wanted ? map_survey() : NULL;
    errno = saved_errno;
    if (!survey) {
        heap_pace.skipped += !!(wanted & JITPROF_HEAP);
        marking_pace.skipped += !!(wanted & JITPROF_MARKING);
        return NULL;
    }
    survey->switches = wanted;
    survey->flags = flags;
    survey->start = now;
    survey->rooms[SUM_CLASS] = SURVEY_CLASSES_MAX;
    survey->rooms[SUM_EDGE] = SURVEY_EDGES_MAX;
    survey->rooms[SUM_ORPHAN] = SURVEY_ORPHANS_MAX;
    survey->rooms[SUM_BAND] = SURVEY_BANDS_MAX;
    survey->pages_left = SURVEY_PAGES_MAX;
    return survey;
}

ALWAYS_INLINE void add_shared(struct sum *sum, struct sum more) {
    __atomic_add_fetch(&sum->count, more.count, __ATOMIC_RELAXED);
    __atomic_add_fetch(&sum->bytes, more.bytes, __ATOMIC_RELAXED);
    if (more.used)
        __atomic_add_fetch(&sum->used, more.used, __ATOMIC_RELAXED);
}

/* Returns false if the key is new and there is no room for it. */
ALWAYS_INLINE bool add(struct jitprof_survey *survey, struct key key, struct sum more) {
    _Atomic int32_t *room = &survey->rooms[key.kind == SUM_ROOT ? SUM_EDGE : key.kind];
    uint32_t number = keys_number(&survey->keys, key, room);

    if (!number)
        return false;

    void *self = __builtin_thread_pointer();
    uint32_t lane = keys_hash((uintptr_t)self, SURVEY_LANE_BITS);
    void *owner = survey->owners[lane];
    if (owner != self &&
        (owner || !atomic_compare_exchange_strong(&survey->owners[lane], &owner, self))) {
        add_shared(&survey->lanes[SURVEY_LANES][number], more);
        return true;
    }

    struct sum *sum = &survey->lanes[lane][number];
    arch_add_own(&sum->count, more.count);
    arch_add_own(&sum->bytes, more.bytes);
    if (more.used)
        arch_add_own(&sum->used, more.used);
    return true;
}

ALWAYS_INLINE void add_or_spill(struct jitprof_survey *survey, struct key key, struct sum more) {
    if (!add(survey, key, more))
        add_shared(&survey->spilled[key.kind], more);
}

void jitprof_survey_count(struct jitprof_survey *survey, uintptr_t class_key, uint64_t objects,
                          uint64_t bytes) {
    if (survey && survey->switches & JITPROF_HEAP)
        add_or_spill(survey, (struct key){class_key, 0, SUM_CLASS}, (struct sum){objects, bytes});
}

void jitprof_survey_page(struct jitprof_survey *survey, uintptr_t space_key, const void *address,
                         size_t size, size_t used) {
    if (!survey || !(survey->switches & JITPROF_HEAP) || !size)
        return;

    unsigned band = occupancy_band(used, size);
    bool partial = band != OCCUPANCY_EMPTY && band != OCCUPANCY_FULL;
    used = MIN(used, size);
    /* Most of the list is kept for the pages that show fragmentation. */
    if ((partial || survey->n_pages < SURVEY_PAGES_MAX / 4) && keys_take(&survey->pages_left))
        survey->pages[survey->n_pages++] =
            (struct listed_page){space_key, (uintptr_t)address, size, used};
    else
        add_or_spill(survey, (struct key){space_key, band, SUM_BAND}, (struct sum){1, size, used});
}

ALWAYS_INLINE void mark(struct jitprof_survey *survey, struct key edge, size_t bytes) {
    struct sum one = {1, bytes};

    if (survey && survey->switches & JITPROF_MARKING && !add(survey, edge, one))
        add_or_spill(survey, (struct key){edge.first, 0, SUM_ORPHAN}, one);
}

void jitprof_survey_mark(struct jitprof_survey *survey, uintptr_t class_key, size_t bytes,
                         uintptr_t retainer_key) {
    mark(survey, (struct key){class_key, retainer_key, SUM_EDGE}, bytes);
}

void jitprof_survey_root(struct jitprof_survey *survey, uintptr_t class_key, size_t bytes,
                         uintptr_t root_key) {
    mark(survey, (struct key){class_key, root_key, SUM_ROOT}, bytes);
}

static int record(struct jitprof_survey *survey, struct pace *pace, uint64_t end) {
    uint64_t cost = MAX(survey->record.header.size, CHARGE_MIN) * NS_PER_BYTE;

    survey->record.time = survey->start;
    survey->record.duration = end - survey->start;
    survey->record.flags = survey->flags;
    survey->record.skipped = atomic_exchange(&pace->skipped, 0);
    pace->paid_until = MAX(pace->paid_until, end) + cost;
    return announce_whole(&survey->record.header);
}

int jitprof_survey_end(struct jitprof_survey *survey, jitprof_namer *namer, void *context) {
    static const enum jitprof_wire_type types[] = {JITPROF_WIRE_PAGES, JITPROF_WIRE_CENSUS,
                                                   JITPROF_WIRE_MARKING};
    int error = 0;

    if (!survey)
        return 0;

    uint64_t end = clock_now();
    for (size_t i = 0; i < sizeof(types) / sizeof(*types); i++)
        if (survey_encode(survey, types[i], namer, context))
            error =
                record(survey, types[i] == JITPROF_WIRE_MARKING ? &marking_pace : &heap_pace, end)
                    ?: error;

    int saved_errno = errno;
    munmap(survey, sizeof(*survey));
    errno = saved_errno;
    return error;
}
