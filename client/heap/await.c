#include "client/heap/await.h"

#include <errno.h>
#include <signal.h>

#include "client/command/input.h"
#include "client/control/recording.h"
#include "client/heap/censuses.h"
#include "lib/base/clock.h"
#include "lib/base/field.h"
#include "lib/base/log.h"
#include "lib/control/wants.h"

#define FREQUENCY 49 /* the usual always-on rate: the recording is not made for its samples */
#define PATIENCE_SECONDS 60
#define POLL_US 300000

static void on_batch(void *context, const struct profile_batch *batch) {
}

static void on_record(void *context, const struct profile_batch *tables,
                      const struct profile_record *record) {
    censuses_add(context, tables, record);
}

/* Leaves *heap as it is if the process has reported none. Its children are recorded too. */
static int look(struct control *control, uint64_t recording, uint32_t pid, json_t **heap) {
    g_autoptr(Censuses) censuses = censuses_new();
    g_autoptr(Input) input = NULL;
    int result = input_open_recording(control, recording, "", &input);

    if (result == 0)
        result = input_read(input, &(struct profile_visitor){
                                       .batch = on_batch,
                                       .context = censuses,
                                       .record = on_record,
                                       .record_kinds = 1U << PROFILE_RECORD_CENSUS,
                                   });

    json_auto_t *heaps = censuses_describe(censuses);
    for (size_t i = 0; i < json_array_size(heaps) && !*heap; i++)
        if (field_number(json_array_get(heaps, i), "pid") == pid)
            *heap = json_incref(json_array_get(heaps, i));
    json_object_del(*heap, "growth");
    json_object_del(*heap, "censuses");
    return result;
}

int heap_await(struct control *control, uint32_t pid, const char *title, json_t **heap) {
    struct recording_request request = {&pid,           1, FREQUENCY, WANT_HEAP, .tied = true,
                                        .inspect = true};
    uint64_t deadline = clock_now() + PATIENCE_SECONDS * NS_PER_S;
    json_auto_t *reply = NULL;

    log_line("waiting for %s to report a census through libjitprof; its collector may pause it for "
             "longer to count",
             title);
    *heap = NULL;

    int result = recording_start(control, &request, &reply);
    while (result >= 0 && !*heap) {
        bool exited = kill((pid_t)pid, 0) < 0 && errno == ESRCH;

        g_usleep(POLL_US);
        result = look(control, recording_id(reply), pid, heap);
        if (result >= 0 && !*heap && exited)
            return log_fail(-ESRCH, "%s exited before it reported a census", title);
        if (result >= 0 && !*heap && clock_now() > deadline)
            return log_fail(-ETIMEDOUT,
                            "%s has reported no census in %d seconds; if it collects seldom, use "
                            "`jitprof-attach --heap PID`",
                            title, PATIENCE_SECONDS);
    }
    return result;
}
