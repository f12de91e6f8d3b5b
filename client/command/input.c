#include "client/command/input.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/command/covers.h"
#include "client/command/progress.h"
#include "client/command/status.h"
#include "client/control/recording.h"
#include "lib/base/clock.h"
#include "lib/base/field.h"
#include "lib/base/log.h"
#include "lib/base/options.h"
#include "lib/base/text.h"
#include "lib/profile/overlap.h"
#include "lib/profile/writer.h"

#define RECENT_MINUTES 5

struct input {
    char **files;            /* saved profiles, or NULL for what `control` hands over */
    struct control *control; /* borrowed, or own_control */
    struct control *own_control;
    struct profile_selection filter; /* its lists are borrowed */
    char *selectors;
    char *covers;
    json_t *status;
    size_t n_segments; /* that the daemon listed */
    bool keeps_code;
    bool reads_counters;
};

/* One walk over the files. */
struct pass {
    struct input *input;
    const struct profile_visitor *visitor; /* or NULL */
    int out;                               /* or -1 */
    const char *out_name;
    uint64_t n_copied;
    struct progress *progress;
    size_t n_files, n_done;
    struct overlap *read, *copied; /* or NULL if nothing can come twice */
    GPtrArray *parts;              /* what each note of a lone profile says it covers */
    GHashTable *hosts;             /* the names of those that had samples, or NULL */
};

void input_free(struct input *input) {
    if (!input)
        return;
    control_free(input->own_control);
    g_free(input->selectors);
    g_free(input->covers);
    json_decref(input->status);
    g_free(input);
}

const char *input_covers(const struct input *input) {
    return input->covers;
}

const json_t *input_status(const struct input *input) {
    return input->status;
}

void input_keep_code(struct input *input) {
    input->keeps_code = true;
}

/* Frees `covers`. */
static void set_covers(struct input *input, char *covers) {
    g_free(input->covers);
    input->covers = text_printable(covers);
    g_free(covers);
}

/* With `latest`, the caller's latest recording takes the place of the filter, if there is one. */
static int query(struct input *input, bool latest) {
    json_auto_t *reply = NULL;
    json_t *arguments =
        json_pack("{s:o, s:b, s:b}", "selection", profile_selection_to_json(&input->filter),
                  "latest", latest, "counters", input->reads_counters);
    int result = control_call(input->control, "query", arguments, &reply, NULL);

    if (result < 0)
        return result;
    input->status = json_incref(json_object_get(reply, "status"));
    input->n_segments = (size_t)json_integer_value(json_object_get(reply, "segments"));
    if (json_is_true(json_object_get(reply, "counters_stale")))
        log_line("warning: the block counters of some process could not be read just now");

    const json_t *recording = json_object_get(reply, "recording");
    if (latest && json_is_object(recording)) {
        g_autofree char *words = status_describe_recording(recording);

        input->filter = (struct profile_selection){.recording = recording_id(reply)};
        set_covers(input, g_strconcat("the recording of ", words, NULL));
    }
    return 0;
}

static int open_history(struct input *input, bool has_selector) {
    int result = control_open(&input->own_control);

    if (result < 0)
        return result;
    input->control = input->own_control;
    if (has_selector) {
        set_covers(input, covers_history(input->selectors));
    } else {
        set_covers(input, g_strdup_printf("the last %d minutes", RECENT_MINUTES));
        input->filter.since = clock_read(CLOCK_REALTIME) - NS_PER_S * 60 * RECENT_MINUTES;
    }
    return query(input, !has_selector);
}

int input_open(const struct selection *selection, struct input **input) {
    static char *default_files[] = {INPUT_DEFAULT_FILE, NULL};
    g_autoptr(Input) opened = g_new0(struct input, 1);

    opened->filter = selection->filter;
    opened->reads_counters = selection->reads_counters;
    opened->selectors = selection_describe(selection);
    if (selection->files || !control_is_set_up()) {
        if (!selection->files && access(INPUT_DEFAULT_FILE, F_OK) < 0)
            return log_fail(-ENOENT, "no jitprofd is running and there is no ./" INPUT_DEFAULT_FILE
                                     "; make one with `jitprof-run -- COMMAND`, or start the "
                                     "daemon with `systemctl start jitprofd`");
        opened->files = selection->files ? selection->files : default_files;
        set_covers(opened, covers_files(opened->files, NULL, opened->selectors));
    } else {
        int result = open_history(opened, selection_has_selector(selection));
        if (result < 0)
            return result;
    }
    *input = g_steal_pointer(&opened);
    return 0;
}

static bool same_file(const char *left, const char *right) {
    struct stat a, b;

    return stat(left, &a) == 0 && stat(right, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

int input_protect(const struct selection *selection, const char *output) {
    bool clash = !selection->files && same_file(output, INPUT_DEFAULT_FILE);

    for (char **file = selection->files; file && *file; file++)
        clash = clash || same_file(output, *file);
    return clash ? options_fail("-o would replace the profile %s; name another file", output) : 0;
}

int input_open_recording(struct control *control, uint64_t recording, const char *covers,
                         struct input **input) {
    g_autoptr(Input) opened = g_new0(struct input, 1);

    opened->control = control;
    opened->filter.recording = recording;
    opened->reads_counters = true;
    set_covers(opened, g_strdup(covers));

    int result = query(opened, false);
    if (result == 0)
        *input = g_steal_pointer(&opened);
    return result;
}

static void show_progress(const struct pass *pass, double part_of_file) {
    progress_set(pass->progress,
                 ((double)pass->n_done + part_of_file) / (double)MAX(pass->n_files, 1));
}

static void note_hosts(GHashTable *hosts, const struct profile_batch *batch) {
    const char *last = NULL;

    for (size_t i = 0; i < batch->n_samples; i++) {
        const char *host = batch->processes[batch->threads[batch->samples[i].thread].process].host;

        if (host != last && *host && !g_hash_table_contains(hosts, host))
            g_hash_table_add(hosts, g_strdup(host));
        last = host;
    }
}

static void on_batch(void *context, const struct profile_batch *batch) {
    const struct pass *pass = context;

    /* Copying is a second walk. */
    show_progress(pass, pass->out < 0 ? batch->part_read : batch->part_read / 2);
    if (pass->hosts)
        note_hosts(pass->hosts, batch);
    if (pass->visitor)
        pass->visitor->batch(pass->visitor->context, batch);
}

static void on_record(void *context, const struct profile_batch *tables,
                      const struct profile_record *record) {
    const struct pass *pass = context;

    pass->visitor->record(pass->visitor->context, tables, record);
}

static void on_note(void *context, const char *json) {
    const struct pass *pass = context;
    struct input *input = pass->input;

    if (pass->visitor && pass->visitor->note)
        pass->visitor->note(pass->visitor->context, json);
    if (!input->files || input->files[1])
        return;

    json_auto_t *note = json_loads(json, 0, NULL);
    json_t *status = json_object_get(note, "status");
    const char *covers = field_text(note, "covers");

    /* Of profiles that were joined, no one's status speaks for the whole. */
    json_decref(input->status);
    input->status = json_is_object(status) && !pass->parts->len ? json_incref(status) : NULL;
    if (*covers)
        g_ptr_array_add(pass->parts, g_strdup(covers));
}

static int explain(const struct pass *pass, const char *name, int result) {
    if (result == -EBADMSG)
        return log_fail(result, "%s is not a jitprof profile", name);
    if (result == -EPROTONOSUPPORT)
        return log_fail(result, "%s was written by a later release; upgrade jitprof to read it",
                        name);
    if (pass->out >= 0)
        return log_fail(result, "cannot copy %s to %s: %s", name, pass->out_name,
                        g_strerror(-result));
    return log_fail(result, "cannot read %s: %s", name, g_strerror(-result));
}

static int visit_file(struct pass *pass, struct profile_file file, const char *name, bool closed) {
    const struct input *input = pass->input;
    const struct profile_visitor relay = {on_batch,
                                          on_note,
                                          pass,
                                          on_record,
                                          pass->visitor ? pass->visitor->record_kinds : 0,
                                          pass->visitor ? pass->visitor->sample_kinds : 0};
    struct profile_selection filter = input->filter;
    struct profile_damage damage = {0};
    int result = 0;

    filter.overlap = pass->read;
    if (pass->visitor || input->files)
        result = profile_read(file, &filter, &relay, &damage);
    if (result == 0 && pass->out >= 0) {
        damage = (struct profile_damage){0};
        filter.overlap = pass->copied;
        result =
            profile_copy(file, &filter, input->keeps_code, pass->out, &pass->n_copied, &damage);
    }
    show_progress(pass, 1);
    pass->n_done++;
    if (result < 0)
        return explain(pass, name, result);

    if (damage.damaged_bytes)
        log_line("warning: %s is damaged; its last %" PRIu64 " bytes are left out", name,
                 damage.damaged_bytes);
    /* In an open segment, an unfinished block is one that the daemon is writing. */
    if (damage.torn_bytes && closed)
        log_line("warning: %s is cut short; its last %" PRIu64 " bytes are left out", name,
                 damage.torn_bytes);
    return 0;
}

static int visit_saved(struct pass *pass, const char *path) {
    auto_close int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat about;

    if (fd < 0 || fstat(fd, &about) < 0)
        return log_fail(-errno, "cannot open %s: %s", path, g_strerror(errno));
    if (!S_ISREG(about.st_mode))
        return log_fail(-EBADMSG, "%s is not a regular file; name a saved profile", path);
    if (!pass->read && (pass->input->files[1] || overlap_may_be_within(fd))) {
        pass->read = overlap_new();
        pass->copied = overlap_new();
    }
    return visit_file(pass, (struct profile_file){fd, -1}, path, true);
}

static int visit_history(struct pass *pass) {
    for (;;) {
        __attribute__((cleanup(fd_parcel_close))) struct fd_parcel parcel = FD_PARCEL_EMPTY;
        json_auto_t *reply = NULL;
        int result = control_call(pass->input->control, "next", NULL, &reply, &parcel);

        if (result < 0 || json_is_true(json_object_get(reply, "done")))
            return result;
        result =
            visit_file(pass, (struct profile_file){parcel.fds[0], parcel.fds[1]},
                       "a segment of the store", json_is_true(json_object_get(reply, "closed")));
        /* One segment that cannot be understood must not hide the rest of the history. */
        if (result < 0 && result != -EBADMSG && result != -EPROTONOSUPPORT)
            return result;
    }
}

static int visit_all(struct pass *pass) {
    int result = 0;

    pass->n_files =
        pass->input->files ? g_strv_length(pass->input->files) : pass->input->n_segments;
    if (!pass->input->files)
        return visit_history(pass);

    g_autoptr(GPtrArray) parts = pass->parts = g_ptr_array_new_with_free_func(g_free);
    for (char **path = pass->input->files; *path && result == 0; path++)
        result = visit_saved(pass, *path);
    set_covers(pass->input, covers_files(pass->input->files, parts, pass->input->selectors));
    if (result == 0 && pass->read && overlap_count(pass->read))
        log_line("the profiles overlap; %" PRIu64 " repeated samples are left out",
                 overlap_count(pass->read));
    g_clear_pointer(&pass->read, overlap_free);
    g_clear_pointer(&pass->copied, overlap_free);
    return result;
}

int input_read(struct input *input, const struct profile_visitor *visitor) {
    PROGRESS(progress, "Reading %s", input->covers);

    g_autoptr(GHashTable) hosts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    int result = visit_all(&(struct pass){
        .input = input, .visitor = visitor, .out = -1, .progress = &progress, .hosts = hosts});

    /* One profile of one host needs no such word. */
    if (g_hash_table_size(hosts) > (input->files && input->files[1] ? 0 : 1))
        set_covers(input, covers_with_hosts(input->covers, hosts));
    return result;
}

static int write_note(const struct input *input, int out) {
    json_auto_t *note = json_pack("{s:s, s:O?}", "covers", input->covers, "status", input->status);
    g_autofree char *json = json_dumps(note, JSON_COMPACT);
    struct profile_writer *writer = profile_writer_new((struct profile_file){out, -1});

    profile_writer_note(writer, json);
    int result = profile_writer_flush(writer);
    profile_writer_free(writer);
    return result;
}

int input_copy(struct input *input, const struct profile_visitor *visitor, int out,
               const char *out_name, uint64_t *n_samples) {
    PROGRESS(progress, "Saving %s", out_name);
    struct pass pass = {.input = input,
                        .visitor = visitor,
                        .out = out,
                        .out_name = out_name,
                        .progress = &progress};
    int result = visit_all(&pass);

    if (result < 0)
        return result;
    result = write_note(input, out);
    if (result < 0)
        return log_fail(result, "cannot write %s: %s", out_name, g_strerror(-result));
    *n_samples = pass.n_copied;
    return 0;
}
