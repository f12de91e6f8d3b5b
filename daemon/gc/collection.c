#include "daemon/gc/collection.h"

#include "daemon/engine/counters.h"

void collection_store(const struct occasion *occasion, const struct gc_collection *collection) {
    GVariantBuilder phases = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(aytt)"));

    for (size_t i = 0; i < collection->n_phases; i++) {
        const struct gc_phase *phase = &collection->phases[i];

        g_variant_builder_add(&phases, "(^aytt)", phase->name,
                              MAX(phase->start, occasion->time) - occasion->time, phase->duration);
    }
    if (!timed_store(occasion, PROFILE_RECORD_COLLECTION,
                     g_variant_new("(^ay^aytbtta(aytt))", collection->kind, collection->cause ?: "",
                                   collection->duration, collection->concurrent, collection->before,
                                   collection->after, &phases)))
        counters.events[EVENT_COLLECTIONS_LOST]++;
}

void collection_notice(const struct occasion *occasion, const char *lack, uint64_t lost) {
    counters.events[EVENT_COLLECTIONS_LOST] += lost;
    timed_store(occasion, PROFILE_RECORD_GC_NOTICE, g_variant_new("(^ayt)", lack ?: "", lost));
}
