#include "daemon/process/procfs.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "lib/base/fd.h"

G_DEFINE_AUTOPTR_CLEANUP_FUNC(FILE, fclose)

static FILE *take_stream(int fd) {
    FILE *stream = fd < 0 ? NULL : fdopen(fd, "r");

    if (!stream)
        fd_close(&fd);
    return stream;
}

char *procfs_read(int fd) {
    g_autoptr(FILE) stream = take_stream(fd);
    g_autofree char *text = NULL;
    size_t size = 0;

    return stream && getdelim(&text, &size, '\0', stream) > 0 ? g_steal_pointer(&text) : NULL;
}

/* START-END rwxp OFFSET MAJOR:MINOR INODE PATH */
static bool parse_mapping(char *line, struct procfs_mapping *mapping) {
    char *fields[6] = {0};

    for (size_t i = 0; i < G_N_ELEMENTS(fields) - 1; i++)
        fields[i] = strsep(&line, " ");
    if (!fields[4] || strlen(fields[1]) < 3 || !strchr(fields[0], '-') || !strchr(fields[3], ':'))
        return false;
    *mapping = (struct procfs_mapping){
        .start = g_ascii_strtoull(fields[0], NULL, 16),
        .end = g_ascii_strtoull(strchr(fields[0], '-') + 1, NULL, 16),
        .offset = g_ascii_strtoull(fields[2], NULL, 16),
        .device = makedev(g_ascii_strtoull(fields[3], NULL, 16),
                          g_ascii_strtoull(strchr(fields[3], ':') + 1, NULL, 16)),
        .inode = g_ascii_strtoull(fields[4], NULL, 10),
        .writable = fields[1][1] == 'w',
        .executable = fields[1][2] == 'x',
        .path = line ? g_strdelimit(line + strspn(line, " "), "\n", '\0') : "",
    };
    return true;
}

void procfs_each_mapping(int fd, void (*visit)(void *context, const struct procfs_mapping *mapping),
                         void *context) {
    g_autoptr(FILE) stream = take_stream(fd);
    g_autofree char *line = NULL;
    struct procfs_mapping mapping;
    size_t size = 0;

    while (stream && getline(&line, &size, stream) > 0)
        if (parse_mapping(line, &mapping))
            visit(context, &mapping);
}

char *procfs_field(const char *text, const char *key) {
    const char *line = text;

    while (line && !g_str_has_prefix(line, key)) {
        line = strchr(line, '\n');
        line = line ? line + 1 : NULL;
    }
    return line ? g_strndup(line + strlen(key), strcspn(line + strlen(key), "\n")) : NULL;
}

char *procfs_path_of(int fd) {
    g_autofree char *link = g_strdup_printf("/proc/self/fd/%d", fd);

    return g_file_read_link(link, NULL);
}

char *procfs_strip_deleted(char *path) {
    static const char mark[] = " (deleted)";

    if (path && g_str_has_suffix(path, mark))
        path[strlen(path) - strlen(mark)] = '\0';
    return path;
}
