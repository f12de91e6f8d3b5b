#include "client/launch/plan.h"

#include <stdio.h>
#include <unistd.h>

#include "client/launch/program.h"
#include "client/launch/survey.h"

static bool mentions(const struct survey *survey, const char *pattern) {
    g_auto(GStrv) environment = g_get_environ();
    g_autofree char *variables = g_strjoinv("\n", environment);

    return g_regex_match_simple(pattern, survey->text->str, G_REGEX_RAW, 0) ||
           g_regex_match_simple(pattern, variables, G_REGEX_RAW, 0);
}

static bool is_wanted(const struct survey *survey, const struct launch *runtime) {
    g_autofree char *folder = program_expand(runtime->writes_in ?: "/tmp");

    return (runtime->variables[0] || runtime->arguments[0]) && folder &&
           access(folder, W_OK | X_OK) == 0 &&
           !(runtime->asked && mentions(survey, runtime->asked)) &&
           !(runtime->needs && !mentions(survey, runtime->needs));
}

/* Whether there are engines, and all accept the switch. `remarks` may be NULL. */
static bool accept(const GPtrArray *engines, const struct launch *runtime, GPtrArray *remarks) {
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
    if (!runtime->program)
        return true;

    g_autoptr(GPtrArray) programs = survey_programs(survey, runtime->program);
    g_autoptr(GPtrArray) named = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < programs->len; i++)
        g_ptr_array_extend_and_steal(named, program_engines(programs->pdata[i], runtime));
    if (named->len)
        return accept(named, runtime, plan->remarks);

    g_autofree char *usual = g_find_program_in_path(runtime->program);
    g_autoptr(GPtrArray) engines = usual ? program_engines(usual, runtime) : NULL;
    return engines && accept(engines, runtime, NULL);
}

static bool write_file(struct plan *plan, const struct launch *runtime) {
    plan->folder = plan->folder ?: g_dir_make_tmp("jitprof-switches-XXXXXX", NULL);

    g_autofree char *path = g_build_filename(plan->folder, runtime->file[0], NULL);
    return plan->folder && g_file_set_contents_full(path, runtime->file[1], -1, 0, 0600, NULL);
}

static void set_variable(struct plan *plan, const struct launch *runtime, const char *setting) {
    g_autofree char *name = g_strndup(setting, strcspn(setting, "="));
    g_autoptr(GString) value = g_string_new(setting + strlen(name) + 1);
    const char *own = g_environ_getenv(plan->environment, name);

    if (own && !runtime->separator)
        return;
    g_string_replace(value, "%d", plan->folder ?: "", 0);
    if (own ? *own : runtime->extends_default)
        g_string_prepend(g_string_prepend(value, runtime->separator), own ?: "");
    plan->environment = g_environ_setenv(plan->environment, name, value->str, true);
}

static bool set_variables(struct plan *plan, const struct survey *survey,
                          const struct launch *runtime) {
    if (!runtime->variables[0] || !are_variables_safe(plan, survey, runtime) ||
        (runtime->file[0] && !write_file(plan, runtime)))
        return false;
    for (size_t i = 0; i < LAUNCH_LIST_MAX && runtime->variables[i]; i++)
        set_variable(plan, runtime, runtime->variables[i]);
    return true;
}

static bool add_arguments(struct plan *plan, const struct survey *survey,
                          const struct launch *runtime) {
    if (!runtime->arguments[0] || !survey->program)
        return false;

    g_autoptr(GPtrArray) engines = program_engines(survey->program, runtime);
    g_autoptr(GStrvBuilder) argv = g_strv_builder_new();
    if (!accept(engines, runtime, NULL))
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

struct plan *plan_new(char **command) {
    struct plan *plan = g_new(struct plan, 1);
    g_auto(Survey) survey;

    survey_take(&survey, command);
    *plan = (struct plan){g_strdupv(command), g_get_environ(), g_ptr_array_new(),
                          g_ptr_array_new_with_free_func(g_free)};
    for (const struct launch *runtime = launches; runtime < launches + n_launches; runtime++) {
        if (!is_wanted(&survey, runtime))
            continue;

        bool by_variables = set_variables(plan, &survey, runtime);
        if (add_arguments(plan, &survey, runtime) || by_variables)
            g_ptr_array_add(plan->switched, (void *)runtime);
    }
    return plan;
}

void plan_free(struct plan *plan) {
    if (!plan)
        return;
    for (size_t i = 0; plan->folder && i < n_launches; i++) {
        g_autofree char *path = g_build_filename(plan->folder, launches[i].file[0], NULL);

        unlink(path);
    }
    if (plan->folder)
        rmdir(plan->folder);
    g_free(plan->folder);
    g_strfreev(plan->argv);
    g_strfreev(plan->environment);
    g_ptr_array_unref(plan->switched);
    g_ptr_array_unref(plan->remarks);
    g_free(plan);
}
