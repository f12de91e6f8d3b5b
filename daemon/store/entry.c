#include "daemon/store/entry.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "lib/base/fd.h"
#include "lib/profile/survey.h"

#define OPEN_FLAGS (O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)

static const char *const suffixes[ENTRY_FOREIGN] = {
    [ENTRY_OPEN] = "open",
    [ENTRY_NEW] = "new",
    [ENTRY_SAMPLES] = "samples",
    [ENTRY_TOTALS] = "totals",
};

#define format_path(...)                                                                           \
    ({                                                                                             \
        struct entry_path path_;                                                                   \
        snprintf(path_.text, sizeof(path_.text), __VA_ARGS__);                                     \
        path_;                                                                                     \
    })

struct entry_path entry_directory(uid_t owner) {
    return format_path("%u", owner);
}

struct entry_path entry_path(const struct entry *entry) {
    const char *kind = entry->recorded ? "recorded" : "always";

    if (entry->state == ENTRY_FOREIGN)
        return format_path("%u/%s", entry->owner, entry->foreign_name);
    if (entry->state == ENTRY_OPEN || entry->state == ENTRY_NEW)
        return format_path("%u/%" PRIu64 "-%u.%s.%s", entry->owner, entry->serial,
                           entry->generation, kind, suffixes[entry->state]);
    return format_path("%u/%" PRIu64 "-%u.%s.%" PRIu64 "-%" PRIu64 ".%s", entry->owner,
                       entry->serial, entry->generation, kind, entry->span.first, entry->span.last,
                       suffixes[entry->state]);
}

static struct entry_path side_path(const struct entry *entry) {
    return format_path("%u/%" PRIu64 "-%u.kernel", entry->owner, entry->serial, entry->generation);
}

static bool has_side(const struct entry *entry) {
    return entry->owner != 0 && entry->state != ENTRY_FOREIGN;
}

/* Takes the next number in a name. Parsing is lax, since the name is then spelled and compared. */
static uint64_t next_number(const char **name) {
    return g_ascii_strtoull(*name + strcspn(*name, "0123456789"), (char **)name, 10);
}

static bool is_named(struct entry_path path, const char *name) {
    return g_str_equal(strchr(path.text, '/') + 1, name);
}

bool entry_parse_name(struct entry *entry, const char *name) {
    const char *rest = name;

    entry->serial = next_number(&rest);
    entry->generation = (uint32_t)next_number(&rest);
    entry->recorded = g_str_has_prefix(rest, ".recorded.");
    entry->span.first = next_number(&rest);
    entry->span.last = next_number(&rest);
    for (entry->state = 0; entry->state < ENTRY_FOREIGN; entry->state++)
        if (is_named(entry_path(entry), name))
            return entry->serial <= INT64_MAX;
    return false;
}

bool entry_parse_side_name(struct entry *entry, const char *name) {
    const char *rest = name;

    entry->serial = next_number(&rest);
    entry->generation = (uint32_t)next_number(&rest);
    return is_named(side_path(entry), name);
}

static int open_path(int dir_fd, struct entry_path path, int flags) {
    int fd = openat(dir_fd, path.text, flags | OPEN_FLAGS, S_IRUSR | S_IWUSR);

    return fd < 0 ? -errno : fd;
}

int entry_create(int dir_fd, const struct entry *entry, struct profile_file *file) {
    const int flags = O_RDWR | O_CREAT | O_TRUNC;

    if (mkdirat(dir_fd, entry_directory(entry->owner).text, S_IRWXU) < 0 && errno != EEXIST)
        return -errno;

    auto_close int fd = open_path(dir_fd, entry_path(entry), flags);
    if (fd < 0)
        return fd;

    int side = has_side(entry) ? open_path(dir_fd, side_path(entry), flags) : -1;
    if (has_side(entry) && side < 0) {
        entry_remove(dir_fd, entry);
        return side;
    }
    *file = (struct profile_file){fd_take(&fd), side};
    return 0;
}

int entry_open(int dir_fd, const struct entry *entry, bool with_side, struct profile_file *file) {
    auto_close int fd = open_path(dir_fd, entry_path(entry), O_RDONLY);

    if (fd < 0)
        return fd;

    int side =
        with_side && has_side(entry) ? open_path(dir_fd, side_path(entry), O_RDONLY) : -ENOENT;
    if (side < 0 && side != -ENOENT)
        return side;
    *file = (struct profile_file){fd_take(&fd), MAX(side, -1)};
    return 0;
}

void entry_close(struct profile_file *file) {
    fd_close(&file->fd);
    fd_close(&file->kernel_fd);
}

static int cut_tail(int fd, struct entry *entry, struct profile_survey *survey) {
    int result = profile_survey(fd, survey);

    if (result < 0)
        return result;
    if (survey->is_later)
        return -EPROTONOSUPPORT;
    if (ftruncate(fd, (off_t)survey->sound_size) < 0)
        return -errno;
    entry->tail_is_sound = true;
    return 0;
}

int entry_open_end(int dir_fd, struct entry *entry) {
    auto_close int fd = open_path(dir_fd, entry_path(entry), O_RDWR | O_APPEND);
    struct profile_survey survey;

    if (fd < 0)
        return fd;

    int result = entry->tail_is_sound ? 0 : cut_tail(fd, entry, &survey);
    return result < 0 ? result : fd_take(&fd);
}

int entry_finish(int dir_fd, struct entry *entry, enum entry_state state,
                 struct profile_span span) {
    struct entry finished = *entry;

    finished.state = state;
    finished.span = span;
    if (renameat(dir_fd, entry_path(entry).text, dir_fd, entry_path(&finished).text) < 0)
        return -errno;
    *entry = finished;
    return 0;
}

int entry_salvage(int dir_fd, struct entry *entry) {
    auto_close int fd = open_path(dir_fd, entry_path(entry), O_RDWR);
    struct profile_survey survey;

    /* If it keeps the name of an open segment, any time may be in it. */
    entry->span = (struct profile_span){0, UINT64_MAX};
    if (fd < 0)
        return fd;

    int result = cut_tail(fd, entry, &survey);
    if (result == -EBADMSG || (result == 0 && profile_span_is_empty(survey.span)))
        return -ENODATA;
    return result < 0 ? result : entry_finish(dir_fd, entry, ENTRY_SAMPLES, survey.span);
}

static void remove_path(int dir_fd, struct entry_path path) {
    auto_close int fd = open_path(dir_fd, path, O_WRONLY);
    struct stat status;

    /* A name that is left elsewhere is somebody's backup. */
    if (unlinkat(dir_fd, path.text, 0) == 0 && fstat(fd, &status) == 0 && status.st_nlink == 0)
        TEMP_FAILURE_RETRY(ftruncate(fd, 0));
}

void entry_remove(int dir_fd, const struct entry *entry) {
    /* The side file is made last and goes first, so a crash never leaves one alone. */
    if (has_side(entry))
        remove_path(dir_fd, side_path(entry));
    remove_path(dir_fd, entry_path(entry));
}

uint64_t entry_measure_path(int dir_fd, const char *path) {
    struct stat status;

    if (fstatat(dir_fd, path, &status, AT_SYMLINK_NOFOLLOW | AT_EMPTY_PATH) < 0)
        return 0;
    /* Some filesystems count blocks only once they are on the disk. */
    return (uint64_t)MAX(status.st_blocks * S_BLKSIZE, status.st_size);
}

uint64_t entry_measure(int dir_fd, const struct entry *entry) {
    return entry_measure_path(dir_fd, entry_path(entry).text) +
           (has_side(entry) ? entry_measure_path(dir_fd, side_path(entry).text) : 0);
}

bool entry_is_selected(const struct entry *entry, const struct store_viewer *viewer,
                       const struct profile_selection *selection) {
    return entry->state != ENTRY_FOREIGN && (viewer->all_users || viewer->uid == entry->owner) &&
           (entry->recorded || !selection->recording) &&
           profile_selection_overlaps(selection, entry->span);
}
