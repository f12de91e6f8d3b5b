/* What is known of runtimes' own code, by the names of their symbols, binaries and threads. */
#pragma once

/* What a sample's time was spent on. */
enum category {
    CATEGORY_APPLICATION,
    CATEGORY_COMPILER,
    CATEGORY_COLLECTOR,
    CATEGORY_RUNTIME,
    CATEGORY_LIBRARY,
    CATEGORY_KERNEL,
    CATEGORY_COUNT,
};

extern const char *const category_names[CATEGORY_COUNT];

/* Each has a list of patterns. */
enum engine_list {
    /* These give a category. */
    ENGINE_SYMBOL,
    ENGINE_MODULE,
    ENGINE_THREAD,
    /* Symbols that only pass a call on, or run an interpreted function. */
    ENGINE_GLUE,
    /* Symbols above deep stacks that say nothing to a runtime's user. */
    ENGINE_DEEP,
    /* Runtimes that have no optimizing tier for hot code to reach. */
    ENGINE_NO_OPTIMIZER,
    /* Runtimes in which each thread compiles for itself. */
    ENGINE_ISOLATES,
    /* Runtimes that compile paths through a function, so that many are no recompilation. */
    ENGINE_TRACES,
};

/*
 * The category of the first pattern that matches, or -1. `text` may be any bytes; a symbol is
 * demangled. It is slow, so remember the answer.
 */
int engine_match(enum engine_list list, const char *text);

static inline _Bool engine_lists(enum engine_list list, const char *text) {
    return engine_match(list, text) >= 0;
}
