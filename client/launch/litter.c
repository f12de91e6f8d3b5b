#include "client/launch/litter.h"

#include <fcntl.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "client/launch/program.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/field.h"
#include "lib/base/log.h"

#define JITDUMP_MAGIC UINT32_C(0x4a695444)

/* A process that generated code, as the daemon's roster has it. */
struct maker {
    json_int_t pid;
    json_int_t born;
    json_int_t ended;    /* after that, its pid may be another's */
    uint64_t launched;   /* a folder may be shared with any process of the command */
    const char *runtime; /* empty if it was never sampled */
    const char *exe;
    const char *dump; /* or NULL */
};

static bool is_runtime(const struct maker *maker, const struct launch *runtime) {
    if (*maker->runtime)
        return g_str_equal(maker->runtime, runtime->name);

    g_autoptr(GPtrArray) engines = program_engines(maker->exe, runtime);
    return engines->len &&
           (!runtime->engine_text || program_holds(engines->pdata[0], runtime->engine_text));
}

/* The daemon goes by the name, which a library may have too. Bun may not have written yet. */
static bool is_dump(const char *path) {
    g_autofree char *real = realpath(path, NULL);
    uint32_t magic = JITDUMP_MAGIC;

    /* The kernel gave it without links, so one that is there now leads to another file. */
    if (g_strcmp0(real, path) != 0)
        return false;

    auto_close int fd = program_open(path);
    return fd >= 0 && fd_read_at(fd, &magic, sizeof(magic), 0) >= 0 && magic == JITDUMP_MAGIC;
}

static bool was_made_by(const char *path, const struct maker *maker) {
    struct statx file;

    if (statx(AT_FDCWD, path, AT_SYMLINK_NOFOLLOW, STATX_BASIC_STATS | STATX_BTIME, &file) < 0)
        return false;

    struct statx_timestamp made = file.stx_mask & STATX_BTIME ? file.stx_btime : file.stx_mtime;
    uint64_t latest = made.tv_sec * NS_PER_S + made.tv_nsec + CLOCK_FILE_LAG;
    if (S_ISDIR(file.stx_mode))
        return file.stx_mask & STATX_BTIME && latest >= maker->launched;
    return S_ISREG(file.stx_mode) && latest >= (uint64_t)maker->born &&
           latest - CLOCK_FILE_LAG <= (uint64_t)maker->ended;
}

/* The glob for one of the table's patterns, or NULL if it needs a dump that there is not. */
static char *fill_in(const char *pattern, const struct maker *maker) {
    g_autoptr(GString) filled = g_string_new(pattern);
    g_autofree char *pid = g_strdup_printf("%" JSON_INTEGER_FORMAT, maker->pid);
    const char *dump = maker->dump;
    g_autofree char *folder = g_path_get_dirname(dump ?: "");

    g_string_replace(filled, "%p", pid, 0);
    if (*filled->str != '%')
        return g_strdup(filled->str);
    if (!dump)
        return NULL;

    g_autofree char *literal = g_regex_escape_string(filled->str[1] == 'j' ? dump : folder, -1);
    g_autofree char *joined = g_strconcat(literal, filled->str + strlen("%j"), NULL);
    return g_canonicalize_filename(joined, "/");
}

static void add_matches(GPtrArray *paths, const char *pattern, const struct maker *maker) {
    g_autofree char *filled = fill_in(pattern, maker);
    glob_t matches;

    if (!filled || glob(filled, GLOB_NOSORT, NULL, &matches) != 0)
        return;
    for (size_t i = 0; i < matches.gl_pathc; i++)
        if (was_made_by(matches.gl_pathv[i], maker))
            g_ptr_array_add(paths, g_strdup(matches.gl_pathv[i]));
    globfree(&matches);
}

/* Returns whether there were files, and they are this runtime's. */
static bool clean_as(const struct launch *runtime, const struct maker *maker) {
    g_autoptr(GPtrArray) paths = g_ptr_array_new_with_free_func(g_free);

    for (size_t i = 0; i < LAUNCH_LIST_MAX && runtime->litter[i]; i++)
        add_matches(paths, runtime->litter[i], maker);
    if (!paths->len || !is_runtime(maker, runtime))
        return false;
    if (runtime->keeps_files && runtime->keeps_files(maker->exe, paths->pdata[0]))
        return true;
    for (guint i = 0; i < paths->len; i++)
        if (remove(paths->pdata[i]) < 0 && errno != ENOTEMPTY)
            log_line("warning: cannot remove %s: %s", (char *)paths->pdata[i], g_strerror(errno));
    return true;
}

static void clean_after(const struct plan *plan, json_t *entry) {
    struct maker maker = {.launched = plan->made};

    if (json_unpack(entry, "{sI sI sI ss ss ss}", "pid", &maker.pid, "born_ns", &maker.born,
                    "ended_ns", &maker.ended, "runtime", &maker.runtime, "exe", &maker.exe, "dump",
                    &maker.dump) < 0)
        return;

    g_autofree char *exe = g_uri_unescape_string(maker.exe, NULL);
    g_autofree char *dump = g_uri_unescape_string(maker.dump, NULL);
    maker.exe = exe ?: "";
    maker.dump = dump && is_dump(dump) ? dump : NULL;
    for (guint i = 0; i < plan->switched->len; i++)
        if (clean_as(plan->switched->pdata[i], &maker))
            return;
}

void litter_remove(const struct plan *plan, struct control *control) {
    for (;;) {
        json_auto_t *reply = NULL;

        if (control_call(control, "roster", NULL, &reply, NULL) < 0)
            return;

        json_t *entries = json_object_get(reply, "processes");
        json_int_t dropped = field_number(reply, "dropped");
        for (size_t i = 0; i < json_array_size(entries); i++)
            clean_after(plan, json_array_get(entries, i));
        if (json_array_size(entries))
            continue;
        if (dropped)
            log_line("warning: too many processes generated code, so some perf maps and jitdumps "
                     "may be left in /tmp");
        return;
    }
}
