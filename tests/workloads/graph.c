/*
 * A mark-and-count collector over a graph whose answers are known. For each character of its
 * argument, or else of its input, it prints the switches that are on and then:
 *
 *   c  collects     f  has a forked child collect     anything else  does no more
 *
 *   globals -> Cache -> Entry[] -> 100 lists of 10 Entry, each -> Value -> Cache
 *   stack -> 10 Frame, each -> 5 Value
 *   stack -> Left -> Right -> Left ... in a ring of 20 of each
 *   and 200 Value that nothing reaches
 */
#include <jitprof/collector.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define OBJECTS_MAX 4096
#define REFERENCES_MAX 100
#define PAGE 4096
#define FIRST_PAGE 0x10000
#define MARK_US 3000

static struct object {
    const char *class;
    size_t size;
    bool marked;
    int n_references;
    struct object *references[REFERENCES_MAX];
} objects[OBJECTS_MAX], globals = {"globals"}, stack = {"stack"};
static int n_objects;

static struct object *refer(struct object *from, struct object *to) {
    return from ? from->references[from->n_references++] = to : to;
}

static struct object *make(struct object *holder, const char *class, size_t size) {
    objects[n_objects].class = class;
    objects[n_objects].size = size;
    return refer(holder, &objects[n_objects++]);
}

static void build(void) {
    struct object *cache = make(&globals, "Cache", 64), *array = make(cache, "Entry[]", 800);
    struct object *last = NULL;

    for (int i = 0; i < 1000; i++) {
        last = make(i % 10 ? last : array, "Entry", 32);
        refer(make(last, "Value", 48), cache);
    }
    for (int i = 0; i < 50; i++) {
        last = i % 5 ? last : make(&stack, "Frame", 128);
        make(last, "Value", 48);
    }

    struct object *first = last = make(&stack, "Left", 16);
    for (int i = 1; i < 40; i++)
        last = make(last, i % 2 ? "Right" : "Left", 16);
    refer(last, first);
    for (int i = 0; i < 200; i++)
        make(NULL, "Value", 48);
}

static void mark(struct jitprof_survey *survey, const struct object *holder) {
    for (int i = 0; i < holder->n_references; i++) {
        struct object *object = holder->references[i];

        if (object->marked)
            continue;
        object->marked = true;
        (holder->size ? jitprof_survey_mark : jitprof_survey_root)(
            survey, (uintptr_t)object->class, object->size, (uintptr_t)holder->class);
        mark(survey, object);
    }
}

static void report_pages(struct jitprof_survey *survey) {
    static const size_t used[] = {PAGE, PAGE, PAGE, 3072, 0, 0, 256, 1024, 2048};

    for (size_t i = 0; i < sizeof(used) / sizeof(*used); i++)
        jitprof_survey_page(survey, (uintptr_t)(i < 4 ? "old" : "young"),
                            (const void *)(FIRST_PAGE + i * PAGE), PAGE, used[i]);
}

static void collect(void) {
    struct jitprof_survey *survey =
        jitprof_survey_begin(JITPROF_HEAP | JITPROF_MARKING, JITPROF_LIVE_ONLY);
    struct jitprof_collection collection;
    size_t before = 0, after = 0;

    for (int i = 0; i < n_objects; i++)
        before += objects[i].size;
    jitprof_collection_begin(&collection, "major", "asked for", 0, before);
    jitprof_collection_phase(&collection, "mark");
    mark(survey, &globals);
    mark(survey, &stack);
    usleep(MARK_US);
    jitprof_collection_phase(&collection, "sweep");
    for (struct object *object = objects; object < objects + n_objects; object++) {
        if (object->marked)
            jitprof_survey_count(survey, (uintptr_t)object->class, 1, object->size);
        after += object->marked ? object->size : 0;
        object->marked = false;
    }
    report_pages(survey);
    if (jitprof_collection_end(&collection, after) || jitprof_survey_end(survey, NULL, NULL))
        abort();
}

int main(int argc, char **argv) {
    char *script = argv[1];

    build();
    for (int command; (command = script ? *script++ : getchar()) > 0;) {
        unsigned switches = jitprof_wanted(JITPROF_GC | JITPROF_HEAP | JITPROF_MARKING);

        if (command == 'c')
            collect();
        if (command == 'f' && fork() == 0) {
            collect();
            _exit(EXIT_SUCCESS);
        }
        wait(NULL);
        printf("%u\n", switches);
        fflush(stdout);
    }
    return EXIT_SUCCESS;
}
