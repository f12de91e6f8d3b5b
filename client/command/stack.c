#include "client/command/stack.h"

#include "client/control/control.h"
#include "client/query/entry.h"
#include "client/sourcemap/sourcemaps.h"
#include "lib/base/field.h"
#include "lib/base/log.h"
#include "lib/control/message.h"
#include "lib/profile/reader.h"

struct gathering {
    json_t *threads;
    GHashTable *by_tid;
    GHashTable *frames; /* by id, since threads share most of them */
    struct sourcemaps *sourcemaps;
};

static json_t *text_or_null(const char *text) {
    return message_text(*text ? text : NULL);
}

static json_t *number_or_null(uint32_t number) {
    return number ? json_integer(number) : json_null();
}

static json_t *describe_frame(struct sourcemaps *sourcemaps, const struct profile_process *process,
                              const struct profile_owner *owner,
                              const struct profile_frame *frame) {
    struct shown shown = sourcemaps_concern(owner)
                             ? sourcemaps_apply(sourcemaps, process, owner, frame)
                             : sourcemaps_unmapped(owner, frame);
    const char *unnamed = frame->unnamed ? profile_unnamed_names[frame->unnamed] : NULL;
    g_autofree char *name =
        entry_full_name(&(struct entry){.kind = unnamed ? ENTRY_UNNAMED : ENTRY_FUNCTION,
                                        .name = shown.name,
                                        .module = owner->module,
                                        .reason = unnamed});

    return json_pack("{ss so so so ss so sb ss?}", "name", name, "script",
                     text_or_null(shown.source_line ? shown.source_script : shown.script), "line",
                     number_or_null(shown.source_line), "module", text_or_null(owner->module),
                     "tier", profile_tier_names[frame->tier], "variant",
                     text_or_null(frame->variant), "inlined",
                     frame->walker == PROFILE_WALKER_INLINED, "unnamed", unnamed);
}

static void release_json(void *json) {
    json_decref(json);
}

static json_t *frame_of(struct gathering *gathering, const struct profile_batch *batch,
                        const struct profile_thread *thread, uint32_t id) {
    json_t *described = g_hash_table_lookup(gathering->frames, GUINT_TO_POINTER(id));

    if (!described) {
        described = describe_frame(gathering->sourcemaps, &batch->processes[thread->process],
                                   &batch->owners[batch->frames[id].owner], &batch->frames[id]);
        g_hash_table_insert(gathering->frames, GUINT_TO_POINTER(id), described);
    }
    return described;
}

static void add_labels(json_t *labels, const char *text) {
    g_auto(GStrv) lines = g_strsplit(text ?: "", "\n", 0);

    for (char **line = lines; *line; line++) {
        g_auto(GStrv) pair = g_strsplit(*line, "=", 2);
        if (g_strv_length(pair) < 2)
            continue;

        json_auto_t *key = message_text(pair[0]);
        json_object_set_new(labels, json_string_value(key), message_text(pair[1]));
    }
}

static void add_sample(struct gathering *gathering, const struct profile_batch *batch,
                       const struct profile_sample *sample) {
    const struct profile_thread *thread = &batch->threads[sample->thread];
    json_t *into = g_hash_table_lookup(gathering->by_tid, GUINT_TO_POINTER(thread->tid));

    json_object_set_new(into, "missing", json_null());
    json_object_set_new(into, "end", json_string(profile_end_names[sample->end]));
    add_labels(json_object_get(into, "labels"), thread->labels);
    for (uint32_t node = sample->stack; node; node = batch->stacks[node].parent) {
        uint32_t id = batch->stacks[node].frame;

        if (batch->frames[id].walker == PROFILE_WALKER_SCOPE)
            json_array_insert_new(json_object_get(into, "scopes"), 0,
                                  message_text(batch->owners[batch->frames[id].owner].name));
        else
            json_array_append(json_object_get(into, "frames"),
                              frame_of(gathering, batch, thread, id));
    }
}

static void on_batch(void *context, const struct profile_batch *batch) {
    struct gathering *gathering = context;

    if (batch->new_names)
        g_hash_table_remove_all(gathering->frames);
    for (size_t i = 0; i < batch->n_samples; i++)
        add_sample(gathering, batch, &batch->samples[i]);
}

static void on_note(void *context, const char *json) {
    struct gathering *gathering = context;
    json_t *thread = json_loads(json, 0, NULL);
    json_int_t tid = field_number(thread, "tid");

    json_object_update_new(thread,
                           json_pack("{sn s[] s{} s[]}", "end", "scopes", "labels", "frames"));
    g_hash_table_insert(gathering->by_tid, GUINT_TO_POINTER(tid), thread);
    json_array_append_new(gathering->threads, thread);
}

static int read_threads(struct profile_file file, json_t *threads) {
    g_autoptr(GHashTable) by_tid = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) frames = g_hash_table_new_full(NULL, NULL, NULL, release_json);
    struct gathering gathering = {threads, by_tid, frames, sourcemaps_new()};
    struct profile_visitor visitor = {.batch = on_batch, .note = on_note, .context = &gathering};

    int r =
        profile_read(file, &(struct profile_selection){0}, &visitor, &(struct profile_damage){0});
    sourcemaps_warn(gathering.sourcemaps);
    sourcemaps_free(gathering.sourcemaps);
    return r < 0 ? log_fail(r, "cannot read the daemon's answer: %s", g_strerror(-r)) : 0;
}

int stack_fetch(uint32_t pid, json_t **stacks) {
    __attribute__((cleanup(fd_parcel_close))) struct fd_parcel parcel = FD_PARCEL_EMPTY;
    g_autoptr(Control) control = NULL;
    json_auto_t *reply = NULL;
    json_auto_t *threads = json_array();

    int r = control_open(&control);
    if (r >= 0)
        r = control_call(control, "stack", json_pack("{sI}", "pid", (json_int_t)pid), &reply,
                         &parcel);
    if (r >= 0)
        r = read_threads((struct profile_file){parcel.fds[0], parcel.fds[1]}, threads);
    if (r < 0)
        return r;

    json_t *process = json_object_get(reply, "process");
    const char *hint = field_text_or(process, "hint", NULL);
    json_int_t left_out = field_number(reply, "left_out");
    if (hint)
        log_line("warning: its runtime's frames have no names. %s", hint);
    if (left_out)
        log_line("warning: %" JSON_INTEGER_FORMAT " more threads are left out", left_out);
    *stacks =
        json_pack("{sO? sO? sO? sO? sO}", "pid", json_object_get(process, "pid"), "comm",
                  json_object_get(process, "comm"), "runtime", json_object_get(process, "runtime"),
                  "version", json_object_get(process, "version"), "threads", threads);
    return 0;
}
