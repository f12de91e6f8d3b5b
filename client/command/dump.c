#include "client/command/dump.h"

#include <stdlib.h>

#include "client/command/output.h"
#include "client/elf/folder.h"
#include "lib/base/options.h"

/* With a `folder` and no `name`, it saves no profile. */
static int dump(const struct selection *selection, const char *name, const char *folder,
                bool with_code) {
    g_autoptr(Control) control = NULL;
    g_autoptr(Output) output = NULL;
    g_autoptr(Input) input = NULL;
    g_autoptr(Compilations) compilations = compilations_new();
    struct profile_visitor visitor = compilations_visitor(compilations);

    /* The input would fall back on ./jitprof.data, which nobody means to dump onto itself. */
    if (name && !selection->files && !control_is_set_up() && control_open(&control) < 0)
        return -ESRCH;
    if ((name && output_open(name, &output) < 0) || (folder && folder_prepare(folder) < 0) ||
        input_open(selection, &input) < 0)
        return -EIO;
    if (with_code)
        input_keep_code(input);
    log_line("dumping %s", input_covers(input));

    int result =
        name ? output_save(output, input, folder ? &visitor : NULL) : input_read(input, &visitor);
    return result == 0 && folder ? folder_write(folder, compilations) : result;
}

int dump_run(GOptionContext *context, int argc, char **argv) {
    auto_selection struct selection selection = {.reads_counters = true};
    g_autofree char *name = NULL;
    g_autofree char *folder = NULL;
    gboolean with_code = FALSE;
    const GOptionEntry entries[] = {
        {"output", 'o', 0, G_OPTION_ARG_FILENAME, &name,
         "Where to save the profile (" INPUT_DEFAULT_FILE ")", "FILE"},
        {"with-code", 0, 0, G_OPTION_ARG_NONE, &with_code,
         "Keep generated machine code, which can hold secrets"},
        {"elf", 0, 0, G_OPTION_ARG_FILENAME, &folder,
         "Write each process's generated code there, as an ELF file", "DIR"},
        {0},
    };

    options_add(context, entries);
    selection_add_options(&selection, context);
    if (options_parse(context, &argc, &argv) < 0 || selection_finish(&selection, argv + 1) < 0)
        return EXIT_USAGE;
    if (!name && (!folder || with_code))
        name = g_strdup(INPUT_DEFAULT_FILE);
    return dump(&selection, name, folder, with_code) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
