#include "tests/unit/source/followed.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "tests/unit/unit.h"

struct followed followed;

static int open_file(void) {
    char *path = NULL;

    followed_close();
    followed = (struct followed){.fd = g_file_open_tmp(NULL, &path, NULL)};
    ck_assert_int_ge(followed.fd, 0);
    followed.events = code_events_new();
    followed.path = path;
    return open(path, O_RDONLY | O_CLOEXEC);
}

void follow_perfmap(const char *stale) {
    int fd = open_file();

    followed_print("%s", stale);
    followed.source = perfmap_source_new(fd, strlen(stale));
}

void follow_jitdump(void) {
    int fd = open_file();

    followed.source = jitdump_source_new(fd);
}

void followed_close(void) {
    if (!followed.source)
        return;
    followed.source->free(followed.source);
    g_array_unref(followed.events);
    close(followed.fd);
    unlink(followed.path);
    g_clear_pointer(&followed.path, g_free);
    followed.source = NULL;
}

void followed_append(const void *data, size_t size) {
    lseek(followed.fd, 0, SEEK_END);
    ck_assert_int_eq(fd_write_all(followed.fd, data, size), 0);
}

void followed_print(const char *format, ...) {
    va_list arguments;

    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    followed_append(text, strlen(text));
}

void followed_truncate(void) {
    ck_assert_int_eq(ftruncate(followed.fd, 0), 0);
}

void followed_set_mtime(uint64_t monotonic_time) {
    uint64_t wall = monotonic_time + clock_wall_offset();
    struct timespec time = {.tv_sec = wall / NS_PER_S, .tv_nsec = wall % NS_PER_S};

    ck_assert_int_eq(futimens(followed.fd, (struct timespec[]){time, time}), 0);
}

int followed_read(bool *more) {
    struct source_batch batch = {.events = code_events_new()};
    int result = followed.source->read(followed.source, &batch);
    size_t count;
    g_autofree struct code_event *events = g_array_steal(batch.events, &count);

    g_array_unref(batch.events);
    g_array_append_vals(followed.events, events, count);
    ck_assert_uint_le(count, SOURCE_BATCH_MAX);
    ck_assert(result == 0 || count == 0);
    followed.malformed += batch.malformed;
    followed.stale |= batch.stale;
    followed.reads++;
    *more = batch.more;
    return result;
}

int followed_catch_up(void) {
    bool more = true;
    int result = 0;

    while (more && result == 0)
        result = followed_read(&more);
    return result;
}

const struct code_event *followed_event(size_t index) {
    ck_assert_uint_lt(index, followed.events->len);
    return &g_array_index(followed.events, struct code_event, index);
}

char *followed_summary(void) {
    GString *text = g_string_new(NULL);

    for (size_t i = 0; i < followed.events->len; i++) {
        const struct code_event *event = &g_array_index(followed.events, struct code_event, i);
        const struct code *code = event->code;

        if (event->kind == CODE_MOVE) {
            g_string_append_printf(text, "%" PRIx64 ">%" PRIx64 ";", event->from, event->address);
            continue;
        }
        g_string_append_printf(text, "%" PRIx64 "+%" PRIx64 " %s", event->address, event->size,
                               code->owner.name ?: "");
        if (code->owner.script)
            g_string_append_printf(text, " in %s", code->owner.script);
        for (size_t j = 0; j < code->n_lines; j++) {
            g_string_append_printf(text, " %x=%u", code->lines[j].offset, code->lines[j].line);
            if (code->lines[j].column)
                g_string_append_printf(text, ":%u", code->lines[j].column);
        }
        g_string_append(text, code->unwind ? " unwound;" : ";");
    }
    return g_string_free(text, FALSE);
}

void followed_expect(const char *summary) {
    ck_assert_int_eq(followed_catch_up(), 0);

    g_autofree char *actual = followed_summary();
    ck_assert_msg(strcmp(actual, summary) == 0, "read \"%.500s\", not \"%.500s\"", actual, summary);
}

int followed_append_in_pieces(GRand *random, const void *data, size_t size, int32_t piece_max) {
    int result = 0;

    for (size_t done = 0; done < size && result == 0;) {
        size_t piece = g_rand_int_range(random, 1, piece_max + 1);

        piece = MIN(piece, size - done);
        followed_append((const char *)data + done, piece);
        /* However long this process is held up, the file must not seem to have gone quiet. */
        followed_set_mtime(clock_now() + 3600 * NS_PER_S);
        done += piece;
        result = followed_catch_up();
    }
    return result;
}

static bool keeps_promises(const struct code_event *event) {
    const struct code *code = event->code;

    if (event->size > UINT64_MAX - event->address || event->time > clock_now() + NS_PER_S ||
        (event->time_latest && event->time_latest < event->time))
        return false;
    if (event->kind != CODE_LOAD)
        return !code;
    for (size_t i = 0; i < code->n_lines; i++)
        if (code->lines[i].offset >= event->size || code->lines[i].inlinee ||
            (i && code->lines[i].offset <= code->lines[i - 1].offset))
            return false;
    return event->size > 0;
}

void followed_check_events(void) {
    for (size_t i = 0; i < followed.events->len; i++)
        if (!keeps_promises(&g_array_index(followed.events, struct code_event, i)))
            ck_abort_msg("event %zu breaks a promise", i);
}
