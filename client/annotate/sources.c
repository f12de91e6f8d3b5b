#include "client/annotate/sources.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "client/sourcemap/files.h"
#include "client/sourcemap/url.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/text.h"

#define LINE_BYTES_MAX 512
#define TAB_WIDTH 4

/* A function's line may be that of its first statement, or of an annotation before it. */
#define NAME_REACH 8

const char *const source_state_names[SOURCE_STATE_COUNT] = {
    [SOURCE_FOUND] = "found",           [SOURCE_BY_NAME] = "by_name",
    [SOURCE_GIVEN] = "given",           [SOURCE_NOT_A_FILE] = "not_a_file",
    [SOURCE_RELATIVE] = "relative",     [SOURCE_MISSING] = "missing",
    [SOURCE_UNREADABLE] = "unreadable", [SOURCE_OUT_OF_REACH] = "out_of_reach",
    [SOURCE_CHANGED] = "changed",       [SOURCE_NEWER] = "newer",
};

const char *const source_state_texts[SOURCE_STATE_COUNT] = {
    [SOURCE_FOUND] = "",
    [SOURCE_BY_NAME] = "found by its name in the working directory",
    [SOURCE_GIVEN] = "from --source",
    [SOURCE_NOT_A_FILE] = "the code does not come from a file",
    [SOURCE_RELATIVE] = "its folder is not known; name it with --source",
    [SOURCE_MISSING] = "the file is not there; name a folder that has it with --source",
    [SOURCE_UNREADABLE] = "the file cannot be read, or is too large",
    [SOURCE_OUT_OF_REACH] = ("the process had another root or ran in another boot; name a folder "
                             "that has the file with --source"),
    [SOURCE_CHANGED] = "the file has changed since the process started",
    [SOURCE_NEWER] = "the file is newer than what was built from it",
};

struct source_file {
    char *path;
    int result; /* of reading it */
    struct contents contents;
    GArray *starts; /* of uint32_t: where each line does, and then the end */
};

struct sources {
    char **folders;
    char *here;
    GHashTable *files; /* by root and path */
};

static void free_file(void *data) {
    struct source_file *file = data;

    g_free(file->path);
    g_free(file->contents.text);
    g_array_unref(file->starts);
    g_free(file);
}

struct sources *sources_new(char **folders) {
    struct sources sources = {folders, g_get_current_dir(),
                              g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_file)};

    return g_memdup2(&sources, sizeof(sources));
}

void sources_free(struct sources *sources) {
    if (!sources)
        return;
    g_free(sources->here);
    g_hash_table_unref(sources->files);
    g_free(sources);
}

static void find_lines(struct source_file *file) {
    const char *text = file->contents.text;
    uint32_t size = (uint32_t)file->contents.size;
    uint32_t at = g_str_has_prefix(text, TEXT_BOM) ? sizeof(TEXT_BOM) - 1 : 0;

    while (at < size) {
        g_array_append_val(file->starts, at);
        do
            at += strcspn(text + at, "\r\n") + 1;
        while (at < size && !text[at - 1]);
        at += at < size && text[at - 1] == '\r' && text[at] == '\n';
    }
    g_array_append_val(file->starts, size);
}

/* `view` tells one root from another. */
static const struct source_file *load(struct sources *sources, int root, uint32_t view,
                                      const char *path) {
    g_autofree char *key = g_strdup_printf("%" PRIu32 " %s", view, path);
    struct source_file *file = g_hash_table_lookup(sources->files, key);

    if (file)
        return file;
    file = g_new0(struct source_file, 1);
    file->path = g_strdup(path);
    file->starts = g_array_new(false, false, sizeof(uint32_t));
    file->result = files_read(root, path, &file->contents);
    if (file->result == 0)
        find_lines(file);
    g_hash_table_insert(sources->files, g_steal_pointer(&key), file);
    return file;
}

/* The longest end of `path` that one of the user's folders has. */
static const struct source_file *find_given(struct sources *sources, const char *path) {
    auto_close int root = open("/", O_PATH | O_CLOEXEC);

    for (const char *end = path; end; end = strchr(end + 1, '/'))
        for (char **folder = sources->folders; *folder && !strstr(end, "../"); folder++) {
            g_autofree char *top = g_canonicalize_filename(*folder, sources->here);
            g_autofree char *whole = g_build_filename(top, end, NULL);
            const struct source_file *file = load(sources, root, 0, whole);

            if (file->result == 0)
                return file;
        }
    return NULL;
}

/* Whether the last word of the function's name stands about where it is defined. */
static bool defines(const struct source_file *file, const struct source_wish *wish) {
    size_t end = strcspn(wish->name, "("), start = end;
    const uint32_t *starts = (void *)file->starts->data;
    uint32_t n_lines = file->starts->len - 1;

    while (start && !strchr(".:$ ", wish->name[start - 1]))
        start--;
    if (start == end || !wish->line || wish->line > n_lines)
        return false;

    uint32_t from = starts[wish->line - MIN(wish->line, NAME_REACH)];
    uint32_t to = starts[MIN(wish->line + NAME_REACH, n_lines)];
    return memmem(file->contents.text + from, to - from, wish->name + start, end - start);
}

static char *path_of(const char *script) {
    return g_str_has_prefix(script, "file:") ? url_to_path(script, "/") : g_strdup(script);
}

static bool is_newer(int root, const struct source_file *file, const char *product) {
    g_autofree char *path = product ? path_of(product) : NULL;
    struct stat about;
    auto_close int fd = path ? files_open(root, path, &about) : -1;

    return fd >= 0 && file->contents.written > clock_from_timespec(about.st_ctim);
}

static struct source find_own(struct sources *sources, const struct source_wish *wish,
                              const char *path) {
    auto_close int root = files_open_root(wish->process);
    bool is_relative = *path != '/';

    if (is_relative && strpbrk(path, ":<["))
        return (struct source){SOURCE_NOT_A_FILE};
    if (root < 0)
        return (struct source){SOURCE_OUT_OF_REACH};

    g_autofree char *whole = g_build_filename(is_relative ? sources->here : "/", path, NULL);
    const struct source_file *file = load(sources, root, wish->process->root, whole);
    if (is_relative && file->result < 0)
        return (struct source){SOURCE_RELATIVE};
    if (file->result < 0)
        return (struct source){file->result == -ENOENT || file->result == -ENOTDIR
                                   ? SOURCE_MISSING
                                   : SOURCE_UNREADABLE};
    if (file->contents.changed > files_start_of(wish->process))
        return (struct source){SOURCE_CHANGED};
    if (is_newer(root, file, wish->product))
        return (struct source){SOURCE_NEWER};
    if (is_relative && !defines(file, wish))
        return (struct source){SOURCE_RELATIVE};
    return (struct source){is_relative ? SOURCE_BY_NAME : SOURCE_FOUND, file};
}

struct source sources_find(struct sources *sources, const struct source_wish *wish) {
    g_autofree char *path = path_of(wish->script);

    if (!path || !*path)
        return (struct source){SOURCE_NOT_A_FILE, .path = ""};

    struct source source = find_own(sources, wish, path);
    const struct source_file *given =
        source.state != SOURCE_FOUND && sources->folders ? find_given(sources, path) : NULL;
    if (given)
        source = (struct source){SOURCE_GIVEN, given};
    source.path = source.file ? source.file->path : "";
    return source;
}

char *source_line(struct source source, uint32_t line) {
    if (!source.file || !line || line >= source.file->starts->len)
        return NULL;

    const uint32_t *start = &g_array_index(source.file->starts, uint32_t, line - 1);
    const char *text = source.file->contents.text + start[0];
    size_t size = start[1] - start[0];
    g_autoptr(GString) shown = g_string_new(NULL);

    for (size_t i = 0; i < MIN(size, LINE_BYTES_MAX); i++) {
        if (text[i] == '\t')
            g_string_append_printf(shown, "%*s", (int)(TAB_WIDTH - shown->len % TAB_WIDTH), "");
        else if (!text[i])
            g_string_append(shown, "\\x00");
        else
            g_string_append_c(shown, text[i]);
    }
    if (size > LINE_BYTES_MAX)
        g_string_append(shown, "…");
    return text_printable(g_strchomp(shown->str));
}
