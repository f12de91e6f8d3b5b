/* jitprof-report: shows where CPU time went, or whatever else was sampled. */
#include <stdlib.h>

#include "client/command/input.h"
#include "client/diff/view.h"
#include "client/heap/view.h"
#include "client/report/memory.h"
#include "client/report/view.h"
#include "client/trace/trace.h"
#include "lib/base/options.h"

#define EXAMPLES                                                                                   \
    "Examples:\n"                                                                                  \
    "  jitprof-report --tree                       the call tree\n"                                \
    "  jitprof-report --comm java --since 02:00    what the JVMs did last night\n"                 \
    "  jitprof-report -o profile.html              a flame graph and a timeline\n"                 \
    "  jitprof-report --diff old.data new.data     what got slower"

static int parse(int argc, char **argv, struct selection *selection, struct request *request,
                 struct diff_request *diff) {
    g_autoptr(GOptionContext) context = g_option_context_new("[FILE...]");

    g_option_context_set_summary(
        context, "Shows where CPU time went. With no FILE or selector it covers your latest\n"
                 "recording, or the last five minutes, or without a daemon ./jitprof.data.");
    g_option_context_set_description(context, SELECTION_HELP "\n" EXAMPLES);
    request_add_options(request, context);
    diff_request_add_options(diff, context);
    selection_add_options(selection, context);
    if (options_parse(context, &argc, &argv) < 0 || selection_finish(selection, argv + 1) < 0 ||
        request_finish(request) < 0 || diff_request_finish(diff, selection, request) < 0)
        return -EINVAL;
    if (request->output && diff->baselines && input_protect(&diff->baseline, request->output) < 0)
        return -EINVAL;
    return request->output ? input_protect(selection, request->output) : 0;
}

int main(int argc, char **argv) {
    auto_selection struct selection selection = {0};
    auto_request struct request request = {0};
    auto_diff_request struct diff_request diff = {0};

    if (parse(argc, argv, &selection, &request, &diff) < 0)
        return EXIT_USAGE;
    if (!request.output && sink_check_stdout() < 0)
        return EXIT_FAILURE;
    memory_expect_growth();
    if (diff.baselines)
        return diff_report(&selection, &request, &diff);
    if (request.format == FORMAT_TRACE)
        return trace_report(&selection, &request);
    if (request.heap)
        return heap_report(&selection, &request);
    return samples_report(&selection, &request);
}
