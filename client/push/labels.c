#include "client/push/labels.h"

#include "lib/base/options.h"

/* Pyroscope takes 30 labels, some of them its own, with values of 2048 bytes. */
#define GIVEN_MAX 16
#define VALUE_MAX 512 /* before it is made printable, which may take four times that */
#define SERVICE ".service"

static const char *const own_keys[] = {"host",    "unit",         "container",
                                       "process", "service_name", NULL};

static const char *find_value(char *const *pairs, const char *key) {
    size_t length = strcspn(key, "=");

    for (; pairs && *pairs; pairs++)
        if (strncmp(*pairs, key, length) == 0 && (*pairs)[length] == '=')
            return *pairs + length + 1;
    return NULL;
}

static bool matches(const char *pattern, const char *text) {
    return g_regex_match_simple(pattern, text, G_REGEX_RAW | G_REGEX_DOLLAR_ENDONLY, 0);
}

#define KEY "^(?!__)[A-Za-z_][A-Za-z0-9_]{0,127}"
#define KEY_RULE "KEY has letters, digits and _, and starts with neither a digit nor __"

int labels_check(const struct push_labels *labels) {
    unsigned count = 0;

    for (char **pair = labels->fixed; pair && *pair; pair++, count++) {
        if (!matches(KEY "=.", *pair))
            return options_fail("--label takes KEY=VALUE, not \"%s\"; " KEY_RULE, *pair);
        if (strlen(strchr(*pair, '=') + 1) > VALUE_MAX)
            return options_fail("the value of a --label has at most %d bytes", VALUE_MAX);
        if (find_value(pair + 1, *pair))
            return options_fail("--label %s has the key of a later one; give each once", *pair);
    }
    for (char **key = labels->forwarded; key && *key; key++, count++) {
        if (!matches(KEY "$", *key))
            return options_fail("--forward-label takes a KEY, not \"%s\"; " KEY_RULE, *key);
        if (g_strv_contains(own_keys, *key) || find_value(labels->fixed, *key) ||
            g_strv_contains((const char *const *)key + 1, *key))
            return options_fail("--forward-label %s names a label that is sent already", *key);
    }
    return count > GIVEN_MAX ? options_fail("give at most %d labels", GIVEN_MAX) : 0;
}

/* The innermost, as a container may have units of its own. */
static const char *find_unit(char **steps) {
    const char *unit = "";

    for (; *steps; steps++)
        if (g_str_has_suffix(*steps, SERVICE) || g_str_has_suffix(*steps, ".scope"))
            unit = *steps;
    return unit;
}

/* The id that Docker, containerd, CRI-O or Podman gave it, or its name in nspawn or LXC. */
static char *find_container(char **steps) {
    static GRegex *pattern;
    char *container = g_strdup("");

    if (!pattern)
        pattern = g_regex_new("^(?|(?!.*conmon)(?:.*[-:])?([0-9a-f]{64})(?:\\.scope)?"
                              "|machine-(?!qemu)(.+)\\.scope|systemd-nspawn@(.+)\\.service"
                              "|lxc\\.payload\\.(.+))$",
                              G_REGEX_RAW, 0, NULL);
    for (; *steps; steps++) {
        g_autoptr(GMatchInfo) match = NULL;

        if (g_regex_match(pattern, *steps, 0, &match)) {
            g_autofree char *escaped = g_match_info_fetch(match, 1);
            g_auto(GStrv) words = g_strsplit(escaped, "\\x2d", -1);

            g_free(container);
            container = g_strjoinv("-", words);
        }
    }
    return container;
}

/* A user's manager has all that the user starts, so it names no service. */
static char *name_service(const char *unit, const char *process) {
    if (!g_str_has_suffix(unit, SERVICE) || g_str_has_prefix(unit, "user@") ||
        g_str_has_prefix(unit, "systemd-nspawn@"))
        return g_strdup(*process ? process : "unknown");
    return g_strndup(unit, MIN(strcspn(unit, "@"), strlen(unit) - strlen(SERVICE)));
}

static void add(GString *out, const char *key, const char *value) {
    g_autofree char *cut = g_strndup(value ? value : "", VALUE_MAX);

    rows_label(out, key, cut);
}

void labels_describe(void *context, struct row_source source, GString *out) {
    const struct push_labels *labels = context;
    const struct profile_process *process = source.process;
    bool is_kernel = !*process->exe && g_str_equal(process->cgroup, "/");
    /* A kernel thread's name goes on with its CPU and its work, which would each be a series. */
    g_autofree char *comm = g_strndup(process->comm, strcspn(process->comm, is_kernel ? "/" : ""));
    g_auto(GStrv) steps = g_strsplit(process->cgroup, "/", -1);
    g_auto(GStrv) own = g_strsplit(source.thread->labels, "\n", -1);
    const char *unit = find_unit(steps);
    g_autofree char *container = find_container(steps);
    g_autofree char *service = name_service(unit, is_kernel ? "kernel" : comm);
    const char *values[] = {*process->host ? process->host : g_get_host_name(), unit, container,
                            comm, *service ? service : "unknown"};

    for (size_t i = 0; i < G_N_ELEMENTS(values); i++)
        if (!find_value(labels->fixed, own_keys[i]))
            add(out, own_keys[i], values[i]);
    for (char **pair = labels->fixed; pair && *pair; pair++) {
        g_auto(GStrv) halves = g_strsplit(*pair, "=", 2);

        add(out, halves[0], halves[1]);
    }
    for (char **key = labels->forwarded; key && *key; key++)
        add(out, *key, find_value(own, *key));
}
