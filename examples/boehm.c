/* SPDX-License-Identifier: MIT */
/*
 * Reports Boehm GC to jitprof, as a language runtime that is built on it would. The program on top
 * is a server that never forgets a session.
 *
 *     jitprof-run --gc --heap --marking -- build/examples/boehm
 *     jitprof-report --heap jitprof.data
 */
#define GC_THREADS
#include <gc/gc_mark.h>
#include <jitprof/collector.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define BLOCK 4096 /* Boehm's unit of heap, which holds objects of one size, or part of one */

struct class {
    const char *name;
    size_t n_references, n_bytes;
};

/* Boehm links free objects through their first word, and clears the rest. */
struct object {
    GC_word counted_in; /* the last collection whose marking profile has it */
    const struct class *class;
    struct object *references[];
};

static const struct class roots = {"stacks and globals"}, untyped = {"(untyped)"};
static int object_kind;

static struct jitprof_collection collection;
static struct jitprof_survey *marking;
static GC_word n_collections;

/* Markers race for an object, and scan it again if their stack overflows. */
static int is_first_to_count(struct object *object) {
    return __atomic_exchange_n(&object->counted_in, n_collections, __ATOMIC_RELAXED) !=
           n_collections;
}

/* Boehm marks from the roots without telling us, so what no object has marked came from there. */
static struct GC_ms_entry *scan(GC_word *address, struct GC_ms_entry *top,
                                struct GC_ms_entry *limit, GC_word unused) {
    struct object *object = (struct object *)address;
    const struct class *class = object->class;

    if (marking && class && is_first_to_count(object))
        jitprof_survey_root(marking, (uintptr_t) class, GC_size(object), (uintptr_t)&roots);
    for (size_t i = 0; class && i < class->n_references; i++) {
        struct object *child = object->references[i];

        if (marking && child && !GC_is_marked(child) && is_first_to_count(child))
            jitprof_survey_mark(marking, (uintptr_t)child->class, GC_size(child),
                                (uintptr_t) class);
        top = GC_MARK_AND_PUSH(child, top, limit, (void **)&object->references[i]);
    }
    return top;
}

/* A key is a class, or for a space the size of its objects, with BLOCK for all large ones. */
static const char *name_of(uintptr_t key, void *unused) {
    static char text[sizeof("4096-byte objects")];

    if (key > BLOCK)
        return ((const struct class *)key)->name;
    snprintf(text, sizeof(text), "%u-byte objects", (unsigned)key);
    return key == BLOCK ? "large objects" : text;
}

struct walk {
    struct jitprof_survey *survey;
    uintptr_t block;
    size_t object_size, used;
};

static void leave_block(const struct walk *walk) {
    size_t size = (walk->object_size + BLOCK - 1) / BLOCK * BLOCK;

    jitprof_survey_page(walk->survey, walk->object_size > BLOCK / 2 ? BLOCK : walk->object_size,
                        (const void *)walk->block, size, walk->used);
}

/* Live objects come block by block. */
static void visit(void *address, size_t size, void *context) {
    struct walk *walk = context;
    uintptr_t block = (uintptr_t)address / BLOCK * BLOCK;
    const struct class *class = GC_get_kind_and_size(address, NULL) == object_kind
                                    ? ((struct object *)address)->class
                                    : NULL;

    if (block != walk->block) {
        leave_block(walk);
        *walk = (struct walk){walk->survey, block, size};
    }
    walk->used += size;
    jitprof_survey_count(walk->survey, (uintptr_t)(class ?: &untyped), 1, size);
}

static void survey_heap(void) {
    struct walk walk = {jitprof_survey_begin(JITPROF_HEAP, JITPROF_LIVE_ONLY)};

    if (!walk.survey)
        return;
    GC_enumerate_reachable_objects_inner(visit, &walk);
    leave_block(&walk);
    jitprof_survey_end(walk.survey, name_of, NULL);
}

static uint64_t heap_bytes(void) {
    struct GC_prof_stats_s stats;

    GC_get_prof_stats_unsafe(&stats, sizeof(stats));
    return stats.heapsize_full - stats.free_bytes_full;
}

static void on_event(GC_EventType event) {
    switch (event) {
    case GC_EVENT_START:
        n_collections++;
        jitprof_collection_begin(&collection, "full", NULL, 0, heap_bytes());
        break;
    case GC_EVENT_MARK_START:
        marking = jitprof_survey_begin(JITPROF_MARKING, JITPROF_LIVE_ONLY);
        jitprof_collection_phase(&collection, "mark");
        break;
    case GC_EVENT_MARK_END:
        jitprof_collection_phase(&collection, NULL);
        jitprof_survey_end(marking, name_of, NULL);
        marking = NULL;
        break;
    case GC_EVENT_RECLAIM_START:
        jitprof_collection_phase(&collection, "sweep");
        break;
    case GC_EVENT_END:
        jitprof_collection_end(&collection, heap_bytes());
        survey_heap();
        break;
    default:
        break;
    }
}

static struct object *new_object(const struct class *class) {
    size_t size = sizeof(struct object) + class->n_references * sizeof(void *) + class->n_bytes;
    struct object *object = GC_generic_malloc(size, object_kind);

    if (!object)
        abort();
    object->class = class;
    return object;
}

#define ROUNDS 10
#define REQUESTS_PER_ROUND 8000
#define REQUESTS_PER_SESSION 8
#define BUCKETS 64
#define IDLE_US 20000

static const struct class server_class = {"Server", 1}, table_class = {"SessionTable", BUCKETS},
                          session_class = {"Session", 2, 24}, buffer_class = {"Buffer", 0, 232};
static struct object *volatile server;

/* The buffers that stay lie among those that go, which fragments their blocks. */
static void serve(unsigned request) {
    struct object *buffer = new_object(&buffer_class);

    if (request % REQUESTS_PER_SESSION)
        return;

    struct object **bucket =
        &server->references[0]->references[request / REQUESTS_PER_SESSION % BUCKETS];
    struct object *session = new_object(&session_class);
    session->references[0] = *bucket;
    session->references[1] = buffer;
    *bucket = session;
}

int main(int argc, char **argv) {
    unsigned long rounds = argc > 1 ? strtoul(argv[1], NULL, 0) : ROUNDS;

    GC_INIT();
    GC_start_mark_threads();
    object_kind = (int)GC_new_kind(GC_new_free_list(), GC_MAKE_PROC(GC_new_proc(scan), 0), 0, 1);
    GC_set_on_collection_event(on_event);

    GC_word before = GC_get_gc_no();
    server = new_object(&server_class);
    server->references[0] = new_object(&table_class);
    for (unsigned long round = 0; round < rounds; round++) {
        for (unsigned i = 0; i < REQUESTS_PER_ROUND; i++)
            serve(i);
        usleep(IDLE_US);
    }
    GC_gcollect();
    printf("%lu collections, %zu bytes in blocks\n", (unsigned long)(GC_get_gc_no() - before),
           GC_get_memory_use());
    return EXIT_SUCCESS;
}
