#include "client/sourcemap/bundle.h"

#include <errno.h>

#include "client/sourcemap/files.h"
#include "client/sourcemap/url.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"

#define ONE_BUILD_NS (10 * NS_PER_S) /* from writing a map to writing its script, at most */
#define END_SIZE 4096

static void take_map(struct bundle *bundle, const void *text, size_t size, const char *path) {
    bundle->map = map_parse(text, size);
    bundle->map_path = g_strdup(path);
    bundle->state = bundle->map ? BUNDLE_MAPPED : BUNDLE_BAD_MAP;
}

/* Many packages name maps that they do not ship, so a missing one is no fault. */
static void load_map_file(struct bundle *bundle, int root, const char *path, uint64_t not_before) {
    struct contents file;
    int result = files_read(root, path, &file);

    if (result < 0) {
        if (result != -ENOENT && result != -ENOTDIR)
            bundle->state = BUNDLE_BAD_MAP;
        return;
    }
    bundle->changed = MAX(bundle->changed, file.changed);
    if (file.written < not_before)
        bundle->state = BUNDLE_OLD_MAP;
    else
        take_map(bundle, file.text, file.size, path);
    g_free(file.text);
}

static void load_linked_map(struct bundle *bundle, int root, const char *path, char *url) {
    size_t size;
    const void *data = url_decode_data(url, &size);
    g_autofree char *map_path = data ? NULL : url_to_path(url, path);

    if (data)
        take_map(bundle, data, size, path);
    else if (map_path)
        load_map_file(bundle, root, map_path, 0);
}

static bool is_missing(int root, const char *path) {
    auto_close int fd = files_open(root, path, &(struct stat){0});

    return fd == -ENOENT;
}

/* A script can have many megabytes, and most come without a map. */
static bool may_have_map(int root, const char *path, const char *beside) {
    struct stat about;
    auto_close int fd = files_open(root, path, &about);
    char end[END_SIZE + 1] = "", *url;

    if (fd < 0 || about.st_size <= END_SIZE || !is_missing(root, beside) ||
        fd_read_at(fd, end, END_SIZE, (uint64_t)about.st_size - END_SIZE) != END_SIZE ||
        !script_peek_link(end, END_SIZE, &url))
        return true;
    if (!url || !*url)
        return false;

    g_autofree char *linked = url_to_path(url, path);
    return !linked || !is_missing(root, linked);
}

struct bundle *bundle_load(int root, const char *path, size_t budget) {
    struct bundle *bundle = g_new0(struct bundle, 1);
    g_autofree char *beside = g_strconcat(path, ".map", NULL);
    struct contents file;

    if (!may_have_map(root, path, beside) || files_read(root, path, &file) < 0)
        return bundle;
    bundle->changed = file.changed;

    char *url = script_cut_link(file.text, &file.size);
    if (url && *url)
        load_linked_map(bundle, root, path, url);
    if (bundle->state == BUNDLE_NO_MAP)
        load_map_file(bundle, root, beside, file.written - MIN(file.written, ONE_BUILD_NS));

    if (bundle->map && map_cost(bundle->map) + file.size > budget) {
        g_clear_pointer(&bundle->map, map_free);
        bundle->state = BUNDLE_BAD_MAP;
    }
    if (bundle->map) {
        bundle->cost = map_cost(bundle->map) + file.size;
        bundle->script = script_new(g_steal_pointer(&file.text), file.size);
    }
    g_free(file.text);
    return bundle;
}

void bundle_free(struct bundle *bundle) {
    if (!bundle)
        return;
    script_free(bundle->script);
    map_free(bundle->map);
    g_free(bundle->map_path);
    g_free(bundle);
}

/* Node leaves the byte order mark in CommonJS, which has a path, but not in a module with a URL. */
static struct position position_of(const struct bundle *bundle, const struct profile_owner *owner,
                                   uint32_t line, uint32_t column) {
    bool bom = line == 1 && column > 1 && *owner->script == '/' && script_has_bom(bundle->script);

    return (struct position){line - 1, column - 1 - bom};
}

static struct place place_of(const struct bundle *bundle, const struct mapped *mapped,
                             bool has_column) {
    return (struct place){url_of_source(mapped->root, mapped->source, bundle->map_path),
                          mapped->original.line + 1, has_column ? mapped->original.column + 1 : 0};
}

static struct place find_whole_line(const struct bundle *bundle, uint32_t line) {
    struct mapped mapped;

    return line && map_find_line(bundle->map, line - 1, &mapped) ? place_of(bundle, &mapped, false)
                                                                 : (struct place){0};
}

/*
 * A map names words, not functions: the name at an arrow function is its first parameter's. So it
 * must be for the very word that the function has its generated name from.
 */
static const char *original_name(const struct bundle *bundle, struct position at,
                                 const char *name) {
    struct position word = at;
    struct mapped mapped;

    if (!script_find_name(bundle->script, at, name, &word.column) ||
        !map_find(bundle->map, word, &mapped) || mapped.start != word.column)
        return NULL;
    return mapped.name;
}

struct place bundle_find_function(const struct bundle *bundle, const struct profile_owner *owner) {
    struct mapped mapped;

    if (!owner->column)
        return find_whole_line(bundle, owner->line);
    /* Top-level code is spread over all of the sources. */
    if (owner->line == 1 && owner->column == 1)
        return map_find_only_source(bundle->map, &mapped) ? place_of(bundle, &mapped, true)
                                                          : (struct place){0};

    /* A bundler's own helpers have no mapping, and seem to continue whatever came before. */
    struct position at = position_of(bundle, owner, owner->line, owner->column);
    if (!map_find(bundle->map, at, &mapped) ||
        !script_is_one_phrase(bundle->script, mapped.start, at))
        return (struct place){0};

    struct place place = place_of(bundle, &mapped, true);
    place.name = original_name(bundle, at, owner->name);
    return place;
}

struct place bundle_find_line(const struct bundle *bundle, const struct profile_owner *owner,
                              const struct profile_frame *frame) {
    struct mapped mapped;

    if (!frame->line || !frame->column)
        return find_whole_line(bundle, frame->line);
    return map_find(bundle->map, position_of(bundle, owner, frame->line, frame->column), &mapped)
               ? place_of(bundle, &mapped, true)
               : (struct place){0};
}
