#include "daemon/gc/event.h"

#include "daemon/gc/collection.h"

/* Or NULL if it has none. The kernel ends a text, but a worker chose the numbers. */
static const char *spell(const struct gc_name *name) {
    const struct gc_point *point =
        name->runtime < n_runtimes ? runtimes[name->runtime]->gc_points : NULL;

    if (*name->text)
        return name->text;
    for (size_t i = 0; point && point->symbol; i++, point++)
        if (i == name->point && name->choice < GC_NAMES_MAX)
            return point->names[name->choice];
    return NULL;
}

void gc_event_store(struct process *process, const struct taken *taken) {
    const struct gc_event *event = (const void *)&taken->sample;
    const struct collector_sample *end = &event->sample;
    struct gc_phase phases[GC_PHASES_MAX];
    struct gc_collection collection = {.kind = spell(&event->name),
                                       .duration = end->time - event->start,
                                       .concurrent = event->flags & GC_CONCURRENT,
                                       .before = event->before,
                                       .after = event->after,
                                       .phases = phases,
                                       .n_phases = event->n_phases};

    for (size_t i = 0; i < event->n_phases; i++) {
        const struct gc_event_phase *phase = &event->phases[i];
        uint64_t until = phase->end ?: i + 1 < event->n_phases ? phase[1].start : end->time;

        phases[i] =
            (struct gc_phase){spell(&phase->name) ?: "", phase->start, until - phase->start};
    }
    if (collection.kind)
        collection_store(
            &(struct occasion){process, end->recordings, event->start, end->tid, end->thread},
            &collection);
}
