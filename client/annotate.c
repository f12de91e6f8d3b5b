/* jitprof-annotate: shows the hot lines, instructions and blocks of functions. */
#include <stdlib.h>
#include <unistd.h>

#include "client/annotate/annotation.h"
#include "client/command/input.h"
#include "client/render/cells.h"
#include "client/render/request.h"
#include "client/render/sink.h"
#include "lib/base/options.h"

static const char summary[] =
    "Shows the source lines and instructions of a function, each with its share of\n"
    "the time. It covers the same samples as jitprof-report.";

static const char examples[] =
    SELECTION_HELP "\nExamples:\n"
                   "  jitprof-annotate                              the hottest function\n"
                   "  jitprof-annotate --function parse --blocks    the basic blocks of one";

struct options {
    char **functions, **folders;
    char *typed_top, *typed_threshold, *typed_format;
    gboolean blocks, no_source_maps;
    uint32_t top;
    double threshold;
    bool json;
};

static void options_clear(struct options *options) {
    g_strfreev(options->functions);
    g_strfreev(options->folders);
    g_free(options->typed_top);
    g_free(options->typed_threshold);
    g_free(options->typed_format);
}

static int finish_options(struct options *options) {
    int json = options_is_json(options->typed_format);

    options->json = json > 0;
    options->top = options->functions ? UINT32_MAX : 1;
    if (json < 0)
        return json;
    if (options->functions && g_strv_contains((const char *const *)options->functions, ""))
        return options_fail("--function takes a name, or FILE:LINE for a function without one");
    for (char **folder = options->folders; folder && *folder; folder++)
        if (!g_file_test(*folder, G_FILE_TEST_IS_DIR))
            return options_fail("--source takes a folder, which \"%s\" is not", *folder);
    if (options->typed_top &&
        options_number("--top", options->typed_top, 1, INT32_MAX, &options->top) < 0)
        return -EINVAL;
    return options->typed_threshold
               ? request_parse_threshold(options->typed_threshold, &options->threshold)
               : 0;
}

static int parse(int argc, char **argv, struct selection *selection, struct options *options) {
    g_autoptr(GOptionContext) context = options_new("[FILE...]", summary, examples);
    const GOptionEntry entries[] = {
        {"function", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->functions,
         "List this function, or the one defined at FILE:LINE; may be repeated", "NAME"},
        {"top", 0, 0, G_OPTION_ARG_FILENAME, &options->typed_top,
         "List the N hottest functions (1 by default)", "N"},
        {"threshold", 0, 0, G_OPTION_ARG_FILENAME, &options->typed_threshold,
         "Keep only what has more than this share of its listing; 0 keeps all", "PERCENT"},
        {"blocks", 0, 0, G_OPTION_ARG_NONE, &options->blocks,
         "Show basic blocks, with their successors, loop depth and any exact counts"},
        {"source", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &options->folders,
         "Take source files that cannot be found or trusted from DIR; may be repeated", "DIR"},
        {"no-source-maps", 0, 0, G_OPTION_ARG_NONE, &options->no_source_maps,
         "Show JavaScript as it ran"},
        {"format", 0, 0, G_OPTION_ARG_FILENAME, &options->typed_format,
         "Write text (the default) or json", "FORMAT"},
        {0},
    };

    options_add(context, entries);
    selection_add_options(selection, context);
    if (options_parse(context, &argc, &argv) < 0 || selection_finish(selection, argv + 1) < 0)
        return -EINVAL;
    return finish_options(options);
}

static int show(const struct options *options, struct tally *tally, const GPtrArray *choice,
                const struct counts *counts, const GPtrArray *ranking, const char *covered) {
    g_autoptr(Sources) sources = sources_new(options->folders);
    struct sink sink = {0};
    int result = sink_open(&sink, NULL, !options->json);

    if (result < 0)
        return result;
    (options->json ? annotation_json : annotation_text)(&(struct annotation){
        .page = {.covered = covered,
                 .out = sink.stream,
                 .width = isatty(STDOUT_FILENO) ? sink.width : 0,
                 .colour = sink.colour},
        .tally = tally,
        .sources = sources,
        .choice = choice,
        .threshold = options->threshold,
        .folds = !options->typed_threshold && !options->json,
        .blocks = options->blocks,
        .counts = counts,
        .ranking = ranking,
    });
    return sink_close(&sink);
}

/* Says what could not be listed, and returns whether that is a failure. */
static bool complain(const struct tally *tally, const GPtrArray *choice, bool counted,
                     const GPtrArray *missing, const char *covered) {
    const struct chosen *first = choice->len ? choice->pdata[0] : NULL;

    if (!tally->samples && !counted)
        return log_fail(true,
                        "no samples in %s; see what there is with `jitprof-report --all "
                        "--by process`",
                        covered);
    for (guint i = 0; i < missing->len; i++)
        log_line("no sample in %s passes through a function \"%s\"; `jitprof-report --native all "
                 "--threshold 0` lists the names",
                 covered, (const char *)missing->pdata[i]);
    if (!tally->filter && tally->unranked_ns > (first ? tally->cpu_ns / 2 : 0))
        log_line("%s%.0f%% of the time is in the kernel or in code without a name, which cannot be "
                 "listed; see `jitprof-report`",
                 first || counted ? "warning: " : "",
                 cell_percent(tally->unranked_ns, tally->cpu_ns));
    return !(first || counted) || missing->len;
}

static int annotate(const struct selection *selection, const struct options *options) {
    g_autoptr(Input) input = NULL;
    g_autoptr(Tally) tally = tally_new(
        !options->no_source_maps, options->functions ? choice_filter : NULL, options->functions);
    g_autoptr(Counts) counts = options->blocks ? counts_new(tally) : NULL;
    struct profile_visitor visitor = counts ? counts_visitor(counts) : tally_visitor(tally);

    if (sink_check_stdout() < 0 || input_open(selection, &input) < 0 ||
        input_read(input, &visitor) < 0)
        return EXIT_FAILURE;
    if (tally->full || (counts && counts->full))
        return log_fail(EXIT_FAILURE, "too many distinct addresses to hold in memory; select fewer "
                                      "with --since, --until or --pid");

    g_autoptr(GPtrArray) missing = g_ptr_array_new();
    g_autoptr(GPtrArray) choice = choice_make(tally, options->functions, options->top, missing);
    g_autoptr(GPtrArray) ranking =
        counts ? ranking_make(counts, options->functions, options->top, choice, missing) : NULL;
    bool counted = ranking && ranking->len;
    if ((choice->len || counted) &&
        show(options, tally, choice, counts, ranking, input_covers(input)) < 0)
        return EXIT_FAILURE;
    natives_warn(tally->loci.natives);
    if (tally->loci.sourcemaps)
        sourcemaps_warn(tally->loci.sourcemaps);
    return complain(tally, choice, counted, missing, input_covers(input)) ? EXIT_FAILURE
                                                                          : EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    auto_selection struct selection selection = {0};
    __attribute__((cleanup(options_clear))) struct options options = {0};

    if (parse(argc, argv, &selection, &options) < 0)
        return EXIT_USAGE;
    selection.reads_counters = options.blocks;
    return annotate(&selection, &options);
}
