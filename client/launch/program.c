#include "client/launch/program.h"

#include <fcntl.h>
#include <gelf.h>
#include <glob.h>
#include <stdlib.h>

#include "lib/base/fd.h"

#define HOST_SIZE_MAX (4 << 20) /* one that only loads an engine is small */

int program_open(const char *path) {
    struct stat file;

    return fd_open_regular(open(path, O_PATH | O_CLOEXEC), &file);
}

bool program_holds(const char *path, const char *text) {
    auto_close int fd = program_open(path);
    g_autoptr(GMappedFile) file = fd < 0 ? NULL : g_mapped_file_new_from_fd(fd, false, NULL);

    return file && g_mapped_file_get_length(file) &&
           memmem(g_mapped_file_get_contents(file), g_mapped_file_get_length(file), text,
                  strlen(text));
}

static bool table_defines(Elf *elf, Elf_Scn *section, const char *marker) {
    GElf_Shdr header;
    GElf_Sym symbol;

    if (!gelf_getshdr(section, &header) || header.sh_type != SHT_DYNSYM)
        return false;

    Elf_Data *symbols = elf_getdata(section, NULL);
    for (int i = 0; gelf_getsym(symbols, i, &symbol); i++)
        if (symbol.st_shndx != SHN_UNDEF &&
            g_strcmp0(elf_strptr(elf, header.sh_link, symbol.st_name), marker) == 0)
            return true;
    return false;
}

static bool is_named(Elf *elf, Elf_Scn *section, const char *marker) {
    GElf_Shdr header;
    size_t names;

    return gelf_getshdr(section, &header) && elf_getshdrstrndx(elf, &names) == 0 &&
           g_strcmp0(elf_strptr(elf, names, header.sh_name), marker) == 0;
}

static bool defines(const char *path, const char *marker) {
    auto_close int fd = program_open(path);
    bool found = false;

    elf_version(EV_CURRENT);
    Elf *elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
    for (Elf_Scn *section = NULL; !found && (section = elf_nextscn(elf, section));)
        found = is_named(elf, section, marker) || table_defines(elf, section, marker);
    elf_end(elf);
    return found;
}

static void add_engine(GPtrArray *engines, const char *path, const struct launch *runtime) {
    if (defines(path, runtime->marker))
        g_ptr_array_add(engines, g_strdup(path));
}

static void add_libraries(GPtrArray *engines, char *program, const struct launch *runtime) {
    g_autofree char *listing = NULL;

    g_spawn_sync(NULL, (char *[]){"ldd", program, NULL}, NULL,
                 G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &listing, NULL, NULL,
                 NULL);

    /* Every second piece is what the parentheses matched. */
    g_auto(GStrv) pieces = g_regex_split_simple(" => (/.*) \\(0x", listing ?: "", G_REGEX_RAW, 0);
    for (guint i = 1, count = g_strv_length(pieces); i < count && !engines->len; i += 2)
        add_engine(engines, pieces[i], runtime);
}

char *program_expand(const char *path) {
    if (*path != '$')
        return g_strdup(path);

    size_t length = strcspn(path, "/");
    g_autofree char *name = g_strndup(path + 1, length - 1);
    const char *value = g_getenv(name);
    return value && *value ? g_strconcat(value, path + length, NULL) : NULL;
}

static void add_matches(GPtrArray *engines, const char *program, const char *pattern,
                        const struct launch *runtime) {
    g_autofree char *folder = g_path_get_dirname(program);
    g_autofree char *literal = g_regex_escape_string(folder, -1);
    g_autofree char *full =
        *pattern == '$' ? program_expand(pattern) : g_build_filename(literal, pattern, NULL);
    glob_t matches;

    if (!full || glob(full, 0, NULL, &matches) != 0)
        return;
    for (size_t i = 0; i < matches.gl_pathc; i++)
        add_engine(engines, matches.gl_pathv[i], runtime);
    globfree(&matches);
}

static bool is_host(const char *program, const struct launch *runtime) {
    struct stat file;

    if (stat(program, &file) < 0 || file.st_size > HOST_SIZE_MAX)
        return false;
    for (size_t i = 0; i < LAUNCH_LIST_MAX && runtime->host_texts[i]; i++)
        if (program_holds(program, runtime->host_texts[i]))
            return true;
    return false;
}

GPtrArray *program_engines(const char *program, const struct launch *runtime) {
    GPtrArray *engines = g_ptr_array_new_with_free_func(g_free);
    g_autofree char *real = realpath(program, NULL);

    if (real)
        add_engine(engines, real, runtime);
    if (!real || engines->len || !is_host(real, runtime))
        return engines;
    for (size_t i = 0; i < LAUNCH_LIST_MAX && runtime->engines[i] && !engines->len; i++)
        add_matches(engines, real, runtime->engines[i], runtime);
    if (!engines->len)
        add_libraries(engines, real, runtime);
    return engines;
}
