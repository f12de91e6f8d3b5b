#include "client/sourcemap/sourcemaps.h"

#include <inttypes.h>
#include <string.h>

#include "client/sourcemap/bundle.h"
#include "client/sourcemap/files.h"
#include "client/sourcemap/url.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"

#define MEMORY_MAX ((size_t)1 << 30) /* for all scripts and maps */
#define STRING_CHUNK_BYTES (16 << 10)

enum problem {
    PROBLEM_CHANGED,
    PROBLEM_OLD_MAP,
    PROBLEM_BAD_MAP,
    PROBLEM_OUT_OF_REACH,
    PROBLEM_COUNT
};

static const char *const problem_texts[PROBLEM_COUNT] = {
    [PROBLEM_CHANGED] = "the script or its map has changed since the process started",
    [PROBLEM_OLD_MAP] = "the script does not name the map beside it, and is newer",
    [PROBLEM_BAD_MAP] = "the map is not valid, cannot be read or is too large",
    [PROBLEM_OUT_OF_REACH] = "the process had another root or ran in another boot, so its files "
                             "are out of reach",
};

/* The keys of the tables are strings, made where each is used. */
struct sourcemaps {
    GHashTable *bundles;   /* by file; it owns them */
    GHashTable *verdicts;  /* by process and script: the bundle to apply, or NULL */
    GHashTable *functions; /* by bundle and owner: a struct shown */
    GHashTable *claims;    /* by script and original place: the generated position that has it */
    GStringChunk *strings;
    size_t memory;
    struct {
        const char *first;
        GHashTable *scripts; /* a set of addresses in `strings` */
    } problems[PROBLEM_COUNT];
};

struct shown sourcemaps_unmapped(const struct profile_owner *owner,
                                 const struct profile_frame *frame) {
    return (struct shown){owner->name,   owner->script, owner->line,
                          owner->column, owner->script, frame->line};
}

bool sourcemaps_concern(const struct profile_owner *owner) {
    static const char *const extensions[] = {".js", ".mjs", ".cjs", ".jsx", NULL};

    if (!owner->line || (*owner->script != '/' && !g_str_has_prefix(owner->script, "file:///")))
        return false;

    /* A command often has no extension, and a module's URL may have a query. */
    const char *dot = strrchr(strrchr(owner->script, '/'), '.');
    return !dot || *owner->script != '/' || g_strv_contains(extensions, dot);
}

static GHashTable *new_table(GDestroyNotify free_value) {
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_value);
}

struct sourcemaps *sourcemaps_new(void) {
    struct sourcemaps *maps = g_new0(struct sourcemaps, 1);

    maps->bundles = new_table((GDestroyNotify)bundle_free);
    maps->verdicts = new_table(NULL);
    maps->functions = new_table(g_free);
    maps->claims = new_table(g_free);
    maps->strings = g_string_chunk_new(STRING_CHUNK_BYTES);
    for (size_t i = 0; i < PROBLEM_COUNT; i++)
        maps->problems[i].scripts = g_hash_table_new(NULL, NULL);
    return maps;
}

void sourcemaps_free(struct sourcemaps *maps) {
    if (!maps)
        return;
    g_hash_table_unref(maps->bundles);
    g_hash_table_unref(maps->verdicts);
    g_hash_table_unref(maps->functions);
    g_hash_table_unref(maps->claims);
    g_string_chunk_free(maps->strings);
    for (size_t i = 0; i < PROBLEM_COUNT; i++)
        g_hash_table_unref(maps->problems[i].scripts);
    g_free(maps);
}

static char *keep(struct sourcemaps *maps, const char *text) {
    return g_string_chunk_insert_const(maps->strings, text);
}

static const struct bundle *refuse(struct sourcemaps *maps, enum problem problem,
                                   const char *path) {
    maps->problems[problem].first = maps->problems[problem].first ?: keep(maps, path);
    g_hash_table_add(maps->problems[problem].scripts, keep(maps, path));
    return NULL;
}

/* Returns NULL if there is no such script. */
static const struct bundle *load(struct sourcemaps *maps, int root, uint32_t view,
                                 const char *path) {
    struct stat file;
    auto_close int fd = files_open(root, path, &file);

    if (fd < 0)
        return NULL;

    g_autofree char *key = g_strdup_printf("%" PRIu32 " %ju %ju %s", view, (uintmax_t)file.st_dev,
                                           (uintmax_t)file.st_ino, path);
    struct bundle *bundle = g_hash_table_lookup(maps->bundles, key);
    if (!bundle) {
        bundle = bundle_load(root, path, MEMORY_MAX - maps->memory);
        maps->memory += bundle->cost;
        g_hash_table_insert(maps->bundles, g_steal_pointer(&key), bundle);
    }
    return bundle;
}

static const struct bundle *judge(struct sourcemaps *maps, const struct profile_process *process,
                                  const char *script) {
    g_autofree char *path = *script == '/' ? g_strdup(script) : url_to_path(script, "/");
    auto_close int root = files_open_root(process);

    if (!path)
        return NULL;
    if (root < 0)
        return g_str_has_prefix(process->runtime, "V8") ? refuse(maps, PROBLEM_OUT_OF_REACH, path)
                                                        : NULL;

    const struct bundle *bundle = load(maps, root, process->root, path);
    if (!bundle || bundle->state == BUNDLE_NO_MAP)
        return NULL;
    if (bundle->state == BUNDLE_BAD_MAP)
        return refuse(maps, PROBLEM_BAD_MAP, path);
    if (bundle->changed > files_start_of(process))
        return refuse(maps, PROBLEM_CHANGED, path);
    return bundle->state == BUNDLE_OLD_MAP ? refuse(maps, PROBLEM_OLD_MAP, path) : bundle;
}

/* The first verdict stands, even if the process exits while the profile is read. */
static const struct bundle *bundle_of(struct sourcemaps *maps,
                                      const struct profile_process *process, const char *script) {
    g_autofree char *boot = g_base64_encode(process->boot_id, sizeof(process->boot_id));
    g_autofree char *key =
        g_strdup_printf("%s %" PRIu32 " %" PRIu64 " %" PRIu32 " %s", boot, process->pid,
                        process->start_ns, process->exec_count, script);
    void *bundle;

    if (!g_hash_table_lookup_extended(maps->verdicts, key, NULL, &bundle)) {
        bundle = (void *)judge(maps, process, script);
        g_hash_table_insert(maps->verdicts, g_steal_pointer(&key), bundle);
    }
    return bundle;
}

/*
 * A coarse map may put two functions of a script in one place. Then all but the first have their
 * generated position added to their name.
 */
static const char *distinct_name(struct sourcemaps *maps, const struct profile_owner *owner,
                                 const struct place *place) {
    const char *name = place->name ?: owner->name;
    char *key = g_strdup_printf("%s\n%s\n%" PRIu32 ":%" PRIu32 " %s", owner->script, place->script,
                                place->line, place->column, name);
    g_autofree char *position = g_strdup_printf(
        "%s:%" PRIu32 ":%" PRIu32, strrchr(owner->script, '/') + 1, owner->line, owner->column);
    const char *first = g_hash_table_lookup(maps->claims, key);

    if (first)
        g_free(key);
    else
        g_hash_table_insert(maps->claims, key, g_strdup(position));
    if (!first || g_str_equal(first, position))
        return keep(maps, name);

    g_autofree char *longer = g_strdup_printf("%s [%s]", *name ? name : "(anonymous)", position);
    return keep(maps, longer);
}

/* Its script is NULL if the map does not place the function. */
static const struct shown *function_of(struct sourcemaps *maps, const struct bundle *bundle,
                                       const struct profile_owner *owner) {
    g_autofree char *key = g_strdup_printf("%p %c %" PRIu32 ":%" PRIu32 " %s", (void *)bundle,
                                           *owner->script, owner->line, owner->column, owner->name);
    struct shown *function = g_hash_table_lookup(maps->functions, key);

    if (function)
        return function;

    struct place place = bundle_find_function(bundle, owner);
    function = g_new0(struct shown, 1);
    if (place.script) {
        const char *script = keep(maps, place.script);

        *function = (struct shown){distinct_name(maps, owner, &place), script, place.line,
                                   place.column, script};
    }
    g_free(place.script);
    g_hash_table_insert(maps->functions, g_steal_pointer(&key), function);
    return function;
}

struct shown sourcemaps_apply(struct sourcemaps *maps, const struct profile_process *process,
                              const struct profile_owner *owner,
                              const struct profile_frame *frame) {
    const struct bundle *bundle = bundle_of(maps, process, owner->script);

    if (!bundle)
        return sourcemaps_unmapped(owner, frame);

    const struct shown *function = function_of(maps, bundle, owner);
    struct shown shown = function->script ? *function : sourcemaps_unmapped(owner, frame);
    struct place executing = bundle_find_line(bundle, owner, frame);
    if (executing.script) {
        shown.source_script = keep(maps, executing.script);
        shown.source_line = executing.line;
    }
    g_free(executing.script);
    return shown;
}

void sourcemaps_warn(const struct sourcemaps *maps) {
    for (size_t i = 0; i < PROBLEM_COUNT; i++) {
        unsigned count = g_hash_table_size(maps->problems[i].scripts);
        g_autofree char *more = count > 1 ? g_strdup_printf(" and %u more", count - 1) : NULL;

        if (count)
            log_line("warning: no source map was applied to %s%s: %s.", maps->problems[i].first,
                     more ?: "", problem_texts[i]);
    }
}
