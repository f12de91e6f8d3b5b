#include "client/command/selection.h"

#include <stdlib.h>
#include <string.h>

#include "client/command/times.h"
#include "lib/base/clock.h"
#include "lib/base/options.h"

/* Fields of a line of /proc/self/mountinfo. */
#define MOUNT_ROOT 3
#define MOUNT_POINT 4

void selection_add_options(struct selection *selection, GOptionContext *context) {
    struct profile_selection *filter = &selection->filter;
    const GOptionEntry entries[] = {
        {"all", 0, 0, G_OPTION_ARG_NONE, &selection->all, "Select the whole history"},
        {"pid", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &selection->typed.pids, "Select a process", "N"},
        {"comm", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &filter->comms, "Select processes by name",
         "NAME"},
        {"exe", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &filter->exes,
         "Select a program, by path or file name", "PATH"},
        {"cgroup", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &filter->cgroups,
         "Select a cgroup and those below it", "PATH"},
        {"thread", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &filter->threads,
         "Select threads by name or id", "NAME"},
        {"label", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &filter->labels,
         "Select samples that have a label; different keys must all match", "KEY=VALUE"},
        {"since", 0, 0, G_OPTION_ARG_FILENAME, &selection->typed.since,
         "Select samples from this time on", "TIME"},
        {"until", 0, 0, G_OPTION_ARG_FILENAME, &selection->typed.until,
         "Select samples before this time", "TIME"},
        {0},
    };

    options_add(context, entries);
}

/* An unset shell variable must not turn into a selector that matches everything. */
static int refuse_empty(const char *option, char **values) {
    if (values && g_strv_contains((const char *const *)values, ""))
        return options_fail("%s needs a value that is not empty", option);
    return 0;
}

static int parse_labels(char **labels) {
    for (char **label = labels; label && *label; label++)
        if (**label == '=' || !strchr(*label, '='))
            return options_fail("--label takes KEY=VALUE, not '%s'", *label);
    if (labels)
        qsort(labels, g_strv_length(labels), sizeof(*labels), profile_label_compare_keys);
    return 0;
}

static int parse_pids(char **texts, GArray **pids) {
    for (; texts && *texts; texts++) {
        uint32_t pid;

        if (options_number("--pid", *texts, 1, INT32_MAX, &pid) < 0)
            return -EINVAL;
        if (!*pids)
            *pids = g_array_new(false, false, sizeof(pid));
        g_array_append_val(*pids, pid);
    }
    return 0;
}

static int parse_time(const char *option, const char *text, uint64_t now, uint64_t *time) {
    if (text && times_parse(text, now, time) < 0)
        return options_fail("%s takes a time such as -10m, 14:05 or \"2027-01-02 14:05\", not '%s'",
                            option, text);
    return 0;
}

/* The kernel reports a program with links resolved, but the path may also be a container's. */
static char **spell_exes(char **paths) {
    g_autoptr(GStrvBuilder) spellings = g_strv_builder_new();

    for (; *paths; paths++) {
        bool is_path = strchr(*paths, '/');
        g_autofree char *given = is_path ? g_canonicalize_filename(*paths, NULL) : g_strdup(*paths);
        g_autofree char *resolved = is_path ? realpath(*paths, NULL) : NULL;

        g_strv_builder_add(spellings, given);
        if (resolved && !g_str_equal(resolved, given))
            g_strv_builder_add(spellings, resolved);
    }
    return g_strv_builder_end(spellings);
}

/* Spells a cgroup as /proc/PID/cgroup does, also if it is given as a folder of a cgroup2 mount. */
static char *spell_cgroup(const char *given) {
    g_autofree char *path = g_canonicalize_filename(given, "/");
    g_autofree char *mounts = NULL;

    if (!g_file_get_contents("/proc/self/mountinfo", &mounts, NULL, NULL))
        return g_steal_pointer(&path);

    g_auto(GStrv) lines = g_strsplit(mounts, "\n", -1);
    for (char **line = lines; *line; line++) {
        if (!strstr(*line, " - cgroup2 "))
            continue;

        g_auto(GStrv) fields = g_strsplit(*line, " ", -1);
        g_autofree char *root = g_strcompress(fields[MOUNT_ROOT]);
        g_autofree char *point = g_strcompress(fields[MOUNT_POINT]);
        size_t length = strlen(point);
        if (g_str_has_prefix(path, point) && (path[length] == '/' || !path[length]))
            return g_build_filename(root, path + length, NULL);
    }
    return g_steal_pointer(&path);
}

int selection_finish(struct selection *selection, char **files) {
    struct profile_selection *filter = &selection->filter;
    uint64_t now = clock_read(CLOCK_REALTIME);

    if (refuse_empty("--comm", filter->comms) < 0 || refuse_empty("--exe", filter->exes) < 0 ||
        refuse_empty("--cgroup", filter->cgroups) < 0 ||
        refuse_empty("--thread", filter->threads) < 0 || parse_labels(filter->labels) < 0 ||
        parse_pids(selection->typed.pids, &filter->pids) < 0 ||
        parse_time("--since", selection->typed.since, now, &filter->since) < 0 ||
        parse_time("--until", selection->typed.until, now, &filter->until) < 0)
        return -EINVAL;
    if (filter->until && filter->since > filter->until)
        return options_fail("--since must be before --until");

    if (filter->exes) {
        g_auto(GStrv) given = filter->exes;
        filter->exes = spell_exes(given);
    }
    for (char **cgroup = filter->cgroups; cgroup && *cgroup; cgroup++) {
        g_autofree char *given = *cgroup;
        *cgroup = spell_cgroup(given);
    }
    selection->files = files && *files ? files : NULL;
    return 0;
}

bool selection_has_selector(const struct selection *selection) {
    const struct profile_selection *filter = &selection->filter;

    return selection->all || filter->pids || filter->comms || filter->exes || filter->cgroups ||
           filter->threads || filter->labels || filter->since || filter->until;
}

static void describe_values(GString *words, const char *label, char **values) {
    if (!values)
        return;

    g_autofree char *alternatives = g_strjoinv(" or ", values);
    g_string_append_printf(words, "%s%s %s", words->len ? ", " : "", label, alternatives);
}

static void describe_labels(GString *words, char **labels) {
    for (char **label = labels; label && *label; label++)
        if (label != labels && profile_label_compare_keys(label - 1, label) == 0)
            g_string_append_printf(words, " or %s", *label);
        else
            describe_values(words, "label", (char *[]){*label, NULL});
}

static void describe_time(GString *words, const char *label, uint64_t time) {
    if (!time)
        return;

    g_autofree char *text = times_format(time);
    describe_values(words, label, (char *[]){text, NULL});
}

char *selection_describe(const struct selection *selection) {
    const struct profile_selection *filter = &selection->filter;
    GString *words = g_string_new(NULL);

    describe_values(words, "pid", selection->typed.pids);
    describe_values(words, "comm", filter->comms);
    describe_values(words, "exe", filter->exes);
    describe_values(words, "cgroup", filter->cgroups);
    describe_values(words, "thread", filter->threads);
    describe_labels(words, filter->labels);
    describe_time(words, "since", filter->since);
    describe_time(words, "until", filter->until);
    return g_string_free(words, false);
}

void selection_clear(struct selection *selection) {
    profile_selection_clear(&selection->filter);
    g_strfreev(selection->typed.pids);
    g_free(selection->typed.since);
    g_free(selection->typed.until);
    *selection = (struct selection){0};
}
