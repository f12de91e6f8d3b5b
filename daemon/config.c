#include "daemon/config.h"

#include <errno.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>

#include "bpf/collector.h"
#include "daemon/store/store.h"
#include "lib/base/log.h"
#include "lib/base/options.h"
#include "lib/base/text.h"
#include "lib/control/message.h"

#define SECTION "daemon"

static const struct setting {
    const char *key;
    size_t offset;
    uint64_t min, max;
    const char *expected;
} settings[] = {
    {"frequency", offsetof(struct config, frequency), 0, MESSAGE_FREQUENCY_MAX,
     "0 to " G_STRINGIFY(MESSAGE_FREQUENCY_MAX) " samples a second"},
    {"depth", offsetof(struct config, depth), 1, COLLECTOR_DEPTH_MAX,
     "1 to " G_STRINGIFY(COLLECTOR_DEPTH_MAX) " frames"},
    {"store-size", offsetof(struct config, store_size), STORE_SIZE_MIN, UINT64_C(1) << 50,
     "a size of at least 1M, such as 500M or 2G"},
};

/* Sizes go by 1024, however the unit is spelt: 2G, 2GB, 1.5 GiB. */
static bool parse_number(const char *text, bool is_size, double *number) {
    static const char units[] = "KMGT";
    g_autofree char *upper = g_strstrip(g_ascii_strup(text, -1));
    char *rest;

    if (!g_regex_match_simple(is_size ? "^\\d+(\\.\\d+)? *([KMGT]I?)?B?$" : "^\\d+$", upper,
                              G_REGEX_RAW, 0))
        return false;
    *number = g_ascii_strtod(upper, &rest);
    rest += strspn(rest, " ");

    const char *unit = *rest ? strchr(units, *rest) : NULL;
    if (unit)
        *number *= (double)(UINT64_C(1024) << 10 * (unit - units));
    return true;
}

char *config_set(struct config *config, const char *key, const char *value) {
    for (const struct setting *s = settings; s < settings + G_N_ELEMENTS(settings); s++) {
        double number;

        if (strcmp(key, s->key) != 0)
            continue;
        if (!parse_number(value, g_str_has_suffix(key, "-size"), &number) ||
            number < (double)s->min || number > (double)s->max)
            return g_strdup_printf("%s takes %s, not \"%s\"", key, s->expected, value);
        G_STRUCT_MEMBER(uint64_t, config, s->offset) = (uint64_t)number;
        return NULL;
    }
    return g_strdup_printf("there is no setting \"%s\": try frequency, depth or store-size", key);
}

static char *apply_file(struct config *config, GKeyFile *file) {
    g_auto(GStrv) sections = g_key_file_get_groups(file, NULL);
    g_auto(GStrv) keys = g_key_file_get_keys(file, SECTION, NULL, NULL);
    char *problem = NULL;

    for (char **section = sections; *section; section++)
        if (strcmp(*section, SECTION) != 0)
            return g_strdup_printf("settings go under [" SECTION "], not [%s]", *section);

    for (char **key = keys; key && *key && !problem; key++) {
        g_autofree char *value = g_strstrip(g_key_file_get_value(file, SECTION, *key, NULL));

        if (strcmp(*key, "cgroup") != 0)
            problem = config_set(config, *key, value);
        else if (*value && !config->cgroup)
            config->cgroup = g_steal_pointer(&value);
    }
    return problem;
}

static int load_file(struct config *config, const char *path, bool required) {
    g_autoptr(GKeyFile) file = g_key_file_new();
    g_autoptr(GError) error = NULL;
    g_autofree char *text = NULL;
    int result = text_read_file(path, &text);

    if (result == -ENOENT && !required)
        return EXIT_SUCCESS;
    if (result < 0)
        return log_fail(EXIT_FAILURE, "%s: %s", path, text_read_error(result));
    if (!g_key_file_load_from_data(file, text, strlen(text), G_KEY_FILE_NONE, &error))
        return log_fail(EXIT_FAILURE, "%s: %s", path, error->message);

    g_autofree char *problem = apply_file(config, file);
    return problem ? log_fail(EXIT_FAILURE, "%s: %s", path, problem) : EXIT_SUCCESS;
}

static int apply_option(struct config *config, const char *key, const char *value) {
    g_autofree char *problem = value ? config_set(config, key, value) : NULL;

    return problem ? log_fail(EXIT_USAGE, "--%s", problem) : EXIT_SUCCESS;
}

int config_load(struct config *config, int argc, char **argv) {
    g_autofree char *frequency = NULL;
    g_autofree char *store_size = NULL;
    g_autofree char *path = NULL;
    const GOptionEntry entries[] = {
        {"session-dir", 0, 0, G_OPTION_ARG_FILENAME, &config->session_dir,
         "Keep the socket and the store in DIR", "DIR"},
        {"cgroup", 0, 0, G_OPTION_ARG_FILENAME, &config->cgroup,
         "Sample only the processes below this cgroup", "PATH"},
        {"frequency", 0, 0, G_OPTION_ARG_FILENAME, &frequency,
         "Samples a second (49); 0 samples attached processes only", "HZ"},
        {"store-size", 0, 0, G_OPTION_ARG_FILENAME, &store_size, "The most to keep on disk (1G)",
         "SIZE"},
        {"config", 0, 0, G_OPTION_ARG_FILENAME, &path, "Read FILE instead of " CONFIG_PATH, "FILE"},
        {"pid", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_INT, &config->pid},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);

    *config = (struct config){.frequency = 49, .depth = 2048, .store_size = UINT64_C(1) << 30};
    g_option_context_set_summary(context, "Samples stacks all the time, and keeps them for "
                                          "jitprof-report. It stays in the foreground.");
    g_option_context_set_description(
        context, "Examples:\n"
                 "  systemctl start jitprofd            the usual way to run it\n"
                 "  jitprofd --frequency 0              sample attached processes only\n"
                 "  jitprofd --cgroup /system.slice     sample services only");
    options_add(context, entries);
    if (options_parse(context, &argc, &argv) < 0)
        return EXIT_USAGE;
    if (argc > 1)
        return log_fail(EXIT_USAGE, "unexpected argument \"%s\": see --help", argv[1]);
    if (config->pid && (config->pid < 0 || config->cgroup || !config->session_dir))
        return log_fail(EXIT_USAGE, "--pid takes a process id, with --session-dir and no --cgroup");

    int status = config->pid ? EXIT_SUCCESS : load_file(config, path ?: CONFIG_PATH, path);
    status = status ?: apply_option(config, "frequency", frequency);
    return status ?: apply_option(config, "store-size", store_size);
}
