#include "client/heap/take.h"

#include <errno.h>

#include "client/command/progress.h"
#include "client/control/recording.h"
#include "client/heap/await.h"
#include "client/heap/censuses.h"
#include "client/heap/jvm.h"
#include "client/heap/text.h"
#include "client/render/sink.h"
#include "lib/base/field.h"
#include "lib/base/log.h"
#include "lib/profile/census.h"

#define SHOWN_PERCENT 0.5

static json_t *about(json_int_t pid) {
    return json_pack("{sI}", "pid", pid);
}

static int explain_why_not(const json_t *process, const char *title) {
    const char *runtime = field_text(process, "runtime");

    if (*field_text(process, "refusal") &&
        (g_str_equal(runtime, "V8") || g_str_equal(runtime, "HotSpot")))
        return log_fail(-ENOTSUP, "cannot take a census of %s. %s", title,
                        field_text(process, "refusal"));
    return log_fail(-ENOTSUP,
                    "cannot take a census of %s: it runs %s, and a census needs a JVM (17, 21 or "
                    "25) or Node (18 to 26) that has finished starting. A collector can report its "
                    "own through libjitprof.",
                    title, *runtime ? runtime : "no known runtime");
}

/* Returns a memfd with the census, or -errno. */
static int ask_jvm(const struct target *target, const char *title) {
    g_autoptr(GVariant) census = NULL;

    log_line("this will pause %s for a full garbage collection and a count of its objects", title);

    int socket = jvm_connect(target);
    int result = socket < 0 ? socket : jvm_take_census(target, socket, &census);
    if (result < 0)
        return result;

    int file = census_to_file(census);
    return file < 0 ? log_fail(file, "cannot hand the census over: %s", g_strerror(-file)) : file;
}

static json_t *describe(const json_t *process, GVariant *census, uint64_t time) {
    g_autofree char *runtime =
        g_strjoin(" ", field_text(process, "runtime"), field_text(process, "version"), NULL);

    return json_pack("{sI ss ss so}", "pid", field_number(process, "pid"), "comm",
                     field_text(process, "comm"), "runtime", g_strchomp(runtime), "latest",
                     census_describe(census, time));
}

static int take(struct control *control, const struct target *target, const json_t *plan,
                json_t **heap) {
    __attribute__((cleanup(fd_parcel_close))) struct fd_parcel sent = FD_PARCEL_EMPTY;
    __attribute__((cleanup(fd_parcel_close))) struct fd_parcel received = FD_PARCEL_EMPTY;
    const json_t *process = json_object_get(plan, "process");
    json_int_t pid = field_number(process, "pid");
    g_autofree char *title = g_strdup_printf("%s (pid %lld)", field_text(process, "comm"), pid);
    json_auto_t *reply = NULL;
    PROGRESS(progress, "Taking a census of %s", title);

    if (!*field_text(plan, "way"))
        return recording_found_libjitprof(process) ? heap_await(control, (uint32_t)pid, title, heap)
                                                   : explain_why_not(process, title);
    if (g_str_equal(field_text(plan, "way"), "walk"))
        log_line("this will not pause %s: its heap is read while it runs", title);
    else if (target->pid != pid)
        return log_fail(-ESRCH, "%s is not in our /proc; run this beside the daemon", title);
    else if ((sent.fds[0] = ask_jvm(target, title)) < 0)
        return fd_take(&sent.fds[0]);

    int result = control_call_with(control, "census", about(pid), &sent, &reply, &received);
    if (result < 0)
        return result;

    g_autoptr(GVariant) census = census_from_file(received.fds[0]);
    if (!census)
        return log_fail(-EPROTO, "the census is stored, but cannot be shown here; see "
                                 "`jitprof-report --heap`");
    *heap = describe(process, census, (uint64_t)field_number(reply, "time_ns"));
    return 0;
}

int heap_take(uint32_t pid, json_t **heap) {
    __attribute__((cleanup(target_clear))) struct target target;
    g_autoptr(Control) control = NULL;
    json_auto_t *plan = NULL;

    /* First, so that no later process with this pid gets a signal for what the daemon says. */
    target_open(&target, (pid_t)pid);

    int result = control_open(&control);
    if (result == 0)
        result = control_call(control, "heap", about(pid), &plan, NULL);
    return result < 0 ? result : take(control, &target, plan, heap);
}

int heap_show_taken(const json_t *heap) {
    struct sink sink = {0};
    int result = sink_open(&sink, NULL, true);

    if (result < 0)
        return result;
    heap_print(&(struct report){.threshold = SHOWN_PERCENT,
                                .out = sink.stream,
                                .width = CLAMP(sink.width, HEAP_WIDTH_MIN, HEAP_WIDTH_MAX),
                                .colour = sink.colour},
               heap);
    result = sink_close(&sink);
    log_line("stored; `jitprof-report --heap --pid %lld` shows the growth between censuses",
             field_number(heap, "pid"));
    return result;
}
