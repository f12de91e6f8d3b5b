#include "client/launch/plan.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "client/launch/allocations.h"
#include "client/launch/program.h"
#include "client/launch/survey.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/installed.h"
#include "lib/control/wants.h"

#define SHARED_FILE "../share/jitprof/jitprof.ini" /* in a build tree too */

static bool mentions(const struct survey *survey, const char *pattern) {
    g_auto(GStrv) environment = g_get_environ();
    g_autofree char *variables = g_strjoinv("\n", environment);

    return g_regex_match_simple(pattern, survey->text->str, G_REGEX_RAW, 0) ||
           g_regex_match_simple(pattern, variables, G_REGEX_RAW, 0);
}

static bool is_wanted(const struct survey *survey, const struct launch *runtime) {
    g_autofree char *folder = program_expand(runtime->writes_in ?: "/tmp");

    return (runtime->variables[0] || runtime->arguments[0]) && folder &&
           (runtime->writes_in ? launch_can_hold_code(folder) : access(folder, W_OK | X_OK) == 0) &&
           !(runtime->unless && mentions(survey, runtime->unless));
}

/* Whether there are engines, and all accept the switch. `remarks` may be NULL. */
static bool all_accept(const GPtrArray *engines, const struct launch *runtime, GPtrArray *remarks) {
    for (guint i = 0; i < engines->len; i++) {
        const char *engine = engines->pdata[i];
        const char *objection = runtime->objection ? runtime->objection(engine) : NULL;

        if (objection && remarks)
            g_ptr_array_add(remarks, g_strdup_printf("the code map of %s stayed off: %s %s",
                                                     runtime->name, engine, objection));
        if (objection || (runtime->engine_text && !program_holds(engine, runtime->engine_text)))
            return false;
    }
    return engines->len;
}

static bool are_variables_safe(struct plan *plan, const struct survey *survey,
                               const struct launch *runtime) {
    g_autoptr(GPtrArray) engines = g_ptr_array_new_with_free_func(g_free);

    if (!runtime->may_reject)
        return true;
    for (guint i = 0; i < survey->programs->len; i++)
        g_ptr_array_extend_and_steal(engines, program_engines(survey->programs->pdata[i], runtime));
    return all_accept(engines, runtime, plan->remarks);
}

/* As a new string, or NULL if it is missing, or has a character that would split a variable. */
static char *find_shared_folder(void) {
    g_autofree char *file = installed_find(SHARED_FILE, SHARED_FILE);

    return file && !strpbrk(file, " \t\n:") ? g_path_get_dirname(file) : NULL;
}

/* As in ${NAME:-default} or [ -z "$NAME" ]. It would take our value for the user's. */
static bool script_has_default(const struct survey *survey, const char *name) {
    g_autofree char *pattern =
        g_strdup_printf("\\$\\{%s:?[-=](?!(\"\"|'')?\\})|-[zn] +\"?\\$\\{?%s\\b", name, name);

    return g_regex_match_simple(pattern, survey->text->str, G_REGEX_RAW, 0);
}

static bool set_variable(struct plan *plan, const struct survey *survey,
                         const struct launch *runtime, size_t which) {
    const char *setting = runtime->variables[which];
    g_autofree char *name = g_strndup(setting, strcspn(setting, "="));
    g_autofree char *folder = find_shared_folder();
    g_autoptr(GString) value = g_string_new(setting + strlen(name) + 1);
    const char *own = g_environ_getenv(plan->environment, name);
    g_autofree char *composed = runtime->compose ? runtime->compose(own) : NULL;

    if (!(own && *own) && script_has_default(survey, name)) {
        g_ptr_array_add(
            plan->remarks,
            g_strdup_printf("the code map of %s stayed off: a script has a default for %s",
                            runtime->name, name));
        return false;
    }
    if (composed)
        plan->environment = g_environ_setenv(plan->environment, name, composed, true);
    if (runtime->compose)
        return composed;
    if ((own && !runtime->separators) ||
        (g_string_replace(value, "%s", folder ?: "", 0) && !folder))
        return false;
    if (own ? *own : runtime->extends_default)
        g_string_prepend(g_string_prepend_c(value, runtime->separators[which]), own ?: "");
    plan->environment = g_environ_setenv(plan->environment, name, value->str, true);
    return true;
}

static bool set_variables(struct plan *plan, const struct survey *survey,
                          const struct launch *runtime) {
    bool any = false;

    if (!runtime->variables[0] || !are_variables_safe(plan, survey, runtime))
        return false;
    for (size_t i = 0; i < LAUNCH_LIST_MAX && runtime->variables[i]; i++)
        any |= set_variable(plan, survey, runtime, i);
    return any;
}

static bool is_launcher(const char *program, const struct launch *runtime) {
    g_autofree char *real = runtime->launcher ? realpath(program, NULL) : NULL;

    return !runtime->launcher || (real && g_str_equal(basename(real), runtime->launcher));
}

static bool add_arguments(struct plan *plan, const struct survey *survey,
                          const struct launch *runtime) {
    if (!runtime->arguments[0] || !survey->program || !is_launcher(survey->program, runtime))
        return false;

    g_autoptr(GPtrArray) engines = program_engines(survey->program, runtime);
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    if (!all_accept(engines, runtime, NULL))
        return false;
    for (guint i = 0; i < survey->words->len; i++) {
        g_strv_builder_add(argv, survey->words->pdata[i]);
        for (size_t j = 0; i == survey->at && j < LAUNCH_LIST_MAX && runtime->arguments[j]; j++)
            g_strv_builder_add(argv, runtime->arguments[j]);
    }
    g_strfreev(plan->argv);
    plan->argv = g_strv_builder_end(argv);
    return true;
}

static void add_engines(struct plan *plan, const char *program, const struct launch *runtime) {
    GPtrArray *engines = program_engines(program, runtime);

    if (engines->len && runtime->successor) {
        g_autofree char *folder = g_path_get_dirname(engines->pdata[0]);

        g_ptr_array_add(engines, g_build_filename(folder, runtime->successor, NULL));
    }
    g_ptr_array_extend_and_steal(plan->engines, engines);
}

struct plan *plan_new(char **command, unsigned kinds) {
    struct plan *plan = g_new(struct plan, 1);
    g_auto(Survey) survey;

    survey_take(&survey, command);
    *plan = (struct plan){g_strdupv(command),
                          g_get_environ(),
                          g_ptr_array_new(),
                          clock_read(CLOCK_REALTIME),
                          g_ptr_array_new_with_free_func(g_free),
                          g_ptr_array_new_with_free_func(g_free)};
    for (const struct launch *runtime = launches; runtime < launches + n_launches; runtime++) {
        guint n_engines = plan->engines->len;

        if (survey.program)
            add_engines(plan, survey.program, runtime);
        /* Some runtimes also have the marker of a later row. */
        if (kinds & WANT_ALLOC)
            allocations_plan(plan, runtime, !n_engines && plan->engines->len,
                             runtime->alloc.unless && mentions(&survey, runtime->alloc.unless));
        /* Collections from before its binary is loaded are lost, so it is worth a wrong guess. */
        for (guint i = 0; kinds & WANT_GC && i < survey.programs->len; i++)
            if (g_strcmp0(survey.programs->pdata[i], survey.program) != 0)
                add_engines(plan, survey.programs->pdata[i], runtime);
        if (!is_wanted(&survey, runtime))
            continue;

        bool by_variables = set_variables(plan, &survey, runtime);
        if (add_arguments(plan, &survey, runtime) || by_variables)
            g_ptr_array_add(plan->switched, (void *)runtime);
    }
    return plan;
}

void plan_show_engines(const struct plan *plan) {
    for (guint i = 0; i < plan->engines->len; i++) {
        struct stat file;
        auto_close int fd =
            fd_open_regular(open(plan->engines->pdata[i], O_PATH | O_CLOEXEC), &file);

        if (fd >= 0)
            (void)mmap(NULL, (size_t)file.st_size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);
    }
}

void plan_free(struct plan *plan) {
    if (!plan)
        return;
    g_strfreev(plan->argv);
    g_strfreev(plan->environment);
    g_ptr_array_unref(plan->switched);
    g_ptr_array_unref(plan->remarks);
    g_ptr_array_unref(plan->engines);
    g_free(plan);
}
