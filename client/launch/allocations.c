#include "client/launch/allocations.h"

#include <inttypes.h>

#include "agents/libjitprof/alloc_mark.h"
#include "lib/base/installed.h"
#include "lib/base/log.h"

#define MALLOC_COST "which adds about 2 microseconds to every call while the recording lasts"
#define NO_AGENT "the agent for %s is missing, or could not be loaded, so only malloc is sampled"
#define HEAP_UNSEEN "%s does not say what it allocates in its own heap, so only malloc is sampled"

/* NULL if it has none, or a path that no runtime's options can quote. */
static char *find_agent(const struct launch *runtime) {
    const struct launch_alloc *alloc = &runtime->alloc;
    g_autofree char *path = alloc->option ? installed_find(alloc->installed, alloc->built) : NULL;

    return path && !strpbrk(path, "\"\\=") ? g_steal_pointer(&path) : NULL;
}

static void add_option(struct plan *plan, const struct launch_alloc *alloc, const char *agent) {
    const char *own = g_environ_getenv(plan->environment, alloc->variable);
    g_autofree char *value =
        g_strdup_printf("%s\"%s\"%s%s", alloc->option, agent, own ? " " : "", own ?: "");

    plan->environment = g_environ_setenv(plan->environment, alloc->variable, value, true);
}

void allocations_plan(struct plan *plan, const struct launch *runtime, bool is_command,
                      bool is_unsafe) {
    g_autofree char *agent = is_unsafe ? NULL : find_agent(runtime);

    if (agent)
        add_option(plan, &runtime->alloc, agent);
    /* The command inherits it, which keeps malloc unprobed while the runtime starts. */
    if (agent && is_command)
        alloc_show_mark(NULL);
    else if (is_command && runtime->alloc.option)
        g_ptr_array_add(plan->remarks, g_strdup_printf(NO_AGENT, runtime->name));
    else if (is_command)
        g_ptr_array_add(plan->remarks, g_strdup_printf(HEAP_UNSEEN, "the command's runtime"));
}

static void advise(const char *name) {
    for (const struct launch *runtime = launches; runtime < launches + n_launches; runtime++) {
        if (!g_str_equal(name, runtime->name) || !runtime->alloc.option)
            continue;

        g_autofree char *agent = find_agent(runtime);
        if (!agent)
            log_line(NO_AGENT, name);
        else
            log_line(
                "%s shows its own heap only to an agent: start it with `jitprof-run --alloc`, or "
                "with %s='%s\"%s\"'",
                name, runtime->alloc.variable, runtime->alloc.option, agent);
        return;
    }
    log_line(HEAP_UNSEEN, name);
}

void allocations_explain(uint32_t pid, const char *runtime, const char *source) {
    if (!*source)
        return;
    if (g_str_equal(source, "own")) {
        log_line("pid %" PRIu32 " reports its own allocations, so malloc is not probed", pid);
        return;
    }
    if (g_str_equal(source, "malloc"))
        log_line("pid %" PRIu32 " has malloc probed, " MALLOC_COST, pid);
    else if (g_str_equal(source, "none"))
        log_line("warning: pid %" PRIu32 " has no symbol for malloc, so only what it passes to "
                 "jitprof_alloc() is sampled",
                 pid);
    else
        log_line("warning: the allocations of pid %" PRIu32 " are not being sampled: %s", pid,
                 source);
    if (*runtime)
        advise(runtime);
}
