#include "client/native/search.h"

#include <unistd.h>

#include "client/sourcemap/files.h"

#define DEBUG_FOLDER "/usr/lib/debug"

/* What a file has to be. */
struct proof {
    const char *build_id; /* if this is "", the checksum decides */
    uid_t owner;          /* besides root and the caller */
    uint32_t crc;
    bool needs_dwarf;
};

/* Anyone can give a file a build id, so a stranger must not supply a binary's names. */
static bool may_come_from(uid_t owner, struct proof proof) {
    return owner == proof.owner || owner == 0 || owner == geteuid();
}

/* Takes over `path`. */
static struct file *try_path(const struct search *search, char *path, struct proof proof) {
    g_autofree char *owned = path;
    const int roots[] = {search->our_root, search->their_root};

    for (size_t i = 0; i < G_N_ELEMENTS(roots); i++) {
        g_autoptr(File) file = file_new(files_open(roots[i], path, &(struct stat){0}), path);

        if (file && g_str_equal(file->build_id, proof.build_id) &&
            may_come_from(file->owner, proof) && (!proof.needs_dwarf || file_has_dwarf(file)) &&
            (*proof.build_id || file_has_checksum(file, proof.crc)))
            return g_steal_pointer(&file);
    }
    return NULL;
}

static struct file *try_build_id(const struct search *search, struct proof proof) {
    const char *id = proof.build_id;

    if (strlen(id) <= 2)
        return NULL;
    return try_path(search, g_strdup_printf(DEBUG_FOLDER "/.build-id/%.2s/%s.debug", id, id + 2),
                    proof);
}

static struct file *try_servers(const struct search *search, enum download_kind kind,
                                const char *build_id) {
    g_autoptr(File) file = file_new(download_open(search->download, kind, build_id), "/");

    return file && g_str_equal(file->build_id, build_id) ? g_steal_pointer(&file) : NULL;
}

struct file *search_served_binary(const struct search *search) {
    return try_servers(search, DOWNLOAD_BINARY, search->build_id);
}

struct file *search_binary(const struct search *search) {
    if (!g_path_is_absolute(search->path))
        return NULL;

    /* A stranger's will do only where the process had it, and if it was there before the process.
     */
    struct file *trusted = *search->build_id
                               ? try_path(search, g_strdup(search->path),
                                          (struct proof){search->build_id, search->uid})
                               : NULL;
    if (trusted)
        return trusted;

    struct stat about;
    g_autoptr(File) file =
        file_new(files_open(search->their_root, search->path, &about), search->path);
    if (!file || !g_str_equal(file->build_id, search->build_id) ||
        files_changed(search->their_root, search->path, &about) > search->started)
        return NULL;
    return g_steal_pointer(&file);
}

static struct file *try_link(const struct search *search, const struct file *binary,
                             struct proof proof) {
    struct cursor link = file_link_bytes(binary, ".gnu_debuglink");
    const char *name = cursor_string(&link);
    g_autofree char *folder = g_path_get_dirname(search->path);

    cursor_bytes(&link, -link.offset % sizeof(uint32_t));
    proof.crc = cursor_u32(&link);
    if (link.failed || strchr(name, '/'))
        return NULL;
    return try_path(search, g_build_filename(folder, name, NULL), proof)
               ?: try_path(search, g_build_filename(folder, ".debug", name, NULL), proof)
               ?: try_path(search, g_build_filename(DEBUG_FOLDER, folder, name, NULL), proof);
}

struct file *search_debug_file(const struct search *search, const struct file *binary) {
    struct proof proof = {search->build_id, binary ? binary->owner : 0, .needs_dwarf = true};
    struct file *file = try_build_id(search, proof) ?: try_link(search, binary, proof) ?: try_servers(search, DOWNLOAD_DEBUG_FILE, search->build_id);

    /* One with symbols alone is better than none. */
    proof.needs_dwarf = false;
    return file ?: try_build_id(search, proof) ?: try_link(search, binary, proof);
}

char *search_shared_id(const struct file *debug) {
    struct cursor link = file_link_bytes(debug, ".gnu_debugaltlink");

    cursor_string(&link);
    return link.failed ? NULL : file_format_id(link);
}

struct file *search_shared_file(const struct search *search, const struct file *debug) {
    struct cursor link = file_link_bytes(debug, ".gnu_debugaltlink");
    const char *name = cursor_string(&link);
    g_autofree char *id = search_shared_id(debug);

    if (!id || !*id)
        return NULL;

    g_autofree char *folder = g_path_get_dirname(debug->path);
    struct proof proof = {id, debug->owner};
    return try_build_id(search, proof)
               ?: try_path(search, g_canonicalize_filename(name, folder), proof) ?: try_servers(search, DOWNLOAD_DEBUG_FILE, id);
}
