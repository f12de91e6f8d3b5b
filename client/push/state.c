#include "client/push/state.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <jansson.h>
#include <sys/file.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/base/log.h"

#define STATE_FILE "state.json"
#define PART_PREFIX "part-"
#define STATE_SHAPE "{sI sb sI sI sI sI sI sI sI sI so so}"
#define MARK_SHAPE "[IIIIIbb]"

G_STATIC_ASSERT(sizeof(json_int_t) == sizeof(int64_t));

void state_free(struct state *state) {
    if (!state)
        return;
    fd_close(&state->lock);
    g_clear_pointer(&state->position.marks, g_array_unref);
    g_array_unref(state->outbox);
    g_free(state->dir);
    g_free(state);
}

static char *part_path(const struct state *state, const struct part *part) {
    return g_strdup_printf("%s/" PART_PREFIX "%" PRId64, state->dir, part->id);
}

static int write_file(const char *path, const void *data, size_t size) {
    g_autoptr(GError) error = NULL;

    if (!g_file_set_contents_full(path, data, (gssize)size,
                                  G_FILE_SET_CONTENTS_CONSISTENT | G_FILE_SET_CONTENTS_DURABLE,
                                  0600, &error))
        return log_fail(-EIO, "cannot save what is to be sent: %s", error->message);
    return 0;
}

static bool parse_marks(struct state *state, const json_t *list) {
    json_t *item;
    size_t i;

    if (!json_is_array(list))
        return json_is_null(list);
    state->position.marks = g_array_new(false, false, sizeof(struct segment_mark));
    json_array_foreach(list, i, item) {
        struct segment_mark mark;
        int closed, damaged;

        if (json_unpack(item, MARK_SHAPE, &mark.serial, &mark.generation, &mark.size, &mark.waiting,
                        &mark.passed, &closed, &damaged) < 0)
            return false;
        mark.closed = closed;
        mark.damaged = damaged;
        g_array_append_val(state->position.marks, mark);
    }
    return true;
}

static bool parse(struct state *state, json_t *json) {
    struct position *position = &state->position;
    json_t *marks, *outbox, *item;
    int all_users;
    size_t i;

    if (json_unpack(json, STATE_SHAPE, "until_ns", &position->until, "all_users", &all_users,
                    "daemon", &position->daemon, "evictions", &position->evictions, "next_id",
                    &state->next_id, "sent_samples", &state->sent_samples, "refused_samples",
                    &state->refused_samples, "lost_segments", &state->lost.segments, "lost_samples",
                    &state->lost.samples, "reset_segments", &state->lost.resets, "marks", &marks,
                    "outbox", &outbox) < 0)
        return false;
    position->all_users = all_users;
    json_array_foreach(outbox, i, item) {
        struct part part = {0};
        int overtaken;

        if (json_unpack(item, "[IIIiib]", &part.id, &part.time, &part.samples, &part.refusals,
                        &part.strikes, &overtaken) < 0)
            return false;
        part.overtaken = overtaken;
        g_array_append_val(state->outbox, part);
    }
    return parse_marks(state, marks);
}

int state_save(const struct state *state) {
    const struct position *position = &state->position;
    json_t *marks = position->marks ? json_array() : json_null();
    json_t *outbox = json_array();

    for (guint i = 0; position->marks && i < position->marks->len; i++) {
        const struct segment_mark *mark = &g_array_index(position->marks, struct segment_mark, i);

        json_array_append_new(marks,
                              json_pack(MARK_SHAPE, mark->serial, mark->generation, mark->size,
                                        mark->waiting, mark->passed, mark->closed, mark->damaged));
    }
    for (guint i = 0; i < state->outbox->len; i++) {
        const struct part *part = &g_array_index(state->outbox, struct part, i);

        json_array_append_new(outbox, json_pack("[IIIiib]", part->id, part->time, part->samples,
                                                part->refusals, part->strikes, part->overtaken));
    }

    json_auto_t *json = json_pack(
        STATE_SHAPE, "until_ns", position->until, "all_users", position->all_users, "daemon",
        position->daemon, "evictions", position->evictions, "next_id", state->next_id,
        "sent_samples", state->sent_samples, "refused_samples", state->refused_samples,
        "lost_segments", state->lost.segments, "lost_samples", state->lost.samples,
        "reset_segments", state->lost.resets, "marks", marks, "outbox", outbox);
    g_autofree char *text = json_dumps(json, JSON_COMPACT);
    g_autofree char *path = g_build_filename(state->dir, STATE_FILE, NULL);
    return write_file(path, text, strlen(text));
}

static bool is_in_outbox(const struct state *state, const char *path) {
    for (guint i = 0; i < state->outbox->len; i++) {
        g_autofree char *own = part_path(state, &g_array_index(state->outbox, struct part, i));

        if (g_str_equal(path, own))
            return true;
    }
    return false;
}

/* A process that was killed leaves parts that are not in the state, and half-written files. */
static void remove_leftovers(const struct state *state) {
    g_autoptr(GDir) dir = g_dir_open(state->dir, 0, NULL);

    for (const char *name; dir && (name = g_dir_read_name(dir));) {
        g_autofree char *path = g_strconcat(state->dir, "/", name, NULL);

        if (g_regex_match_simple("^(" PART_PREFIX "\\d+(\\.\\w{6})?|" STATE_FILE "\\.[A-Z0-9]{6})$",
                                 name, 0, 0) &&
            !is_in_outbox(state, path))
            unlink(path);
    }
}

int state_open(const char *dir, uint64_t since, struct state **state) {
    g_autoptr(State) opened = g_new(struct state, 1);
    g_autofree char *path = g_build_filename(dir, STATE_FILE, NULL);

    *opened = (struct state){.dir = g_strdup(dir),
                             .lock = -1,
                             .position.until = (int64_t)since,
                             .outbox = g_array_new(false, false, sizeof(struct part))};
    if (g_mkdir_with_parents(dir, 0700) < 0 ||
        (opened->lock = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC)) < 0)
        return log_fail(-errno, "cannot keep state in %s: %s; name another folder with --state-dir",
                        dir, g_strerror(errno));
    if (flock(opened->lock, LOCK_EX | LOCK_NB) < 0)
        return log_fail(-EBUSY, "another jitprof-push uses %s; give each its own --state-dir", dir);

    if (access(path, F_OK) == 0) {
        json_error_t error = {0};
        json_auto_t *json = json_load_file(path, 0, &error);

        if (!json || !parse(opened, json))
            return log_fail(-EBADMSG,
                            "cannot read %s: %s; remove it, and say with --since where to go on",
                            path, json ? "it is not jitprof-push's state" : error.text);
        remove_leftovers(opened);
    }

    int result = state_save(opened);
    if (result == 0)
        *state = g_steal_pointer(&opened);
    return result;
}

int state_add_part(struct state *state, const GByteArray *body, uint64_t time, uint64_t samples) {
    struct part part = {state->next_id++, (int64_t)time, (int64_t)samples};
    g_autofree char *path = part_path(state, &part);

    g_array_append_val(state->outbox, part);
    return write_file(path, body->data, body->len);
}

GBytes *state_read_part(const struct state *state, const struct part *part) {
    g_autofree char *path = part_path(state, part);
    g_autoptr(GError) error = NULL;
    char *data;
    gsize size;

    if (g_file_get_contents(path, &data, &size, &error))
        return g_bytes_new_take(data, size);
    log_line("%s", error->message);
    return NULL;
}

int state_remove_part(struct state *state) {
    g_autofree char *path = part_path(state, &g_array_index(state->outbox, struct part, 0));

    g_array_remove_index(state->outbox, 0);
    int result = state_save(state);
    if (result == 0)
        unlink(path);
    return result;
}
