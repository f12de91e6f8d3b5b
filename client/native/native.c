#include "client/native/native.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "client/command/progress.h"
#include "client/native/locator.h"
#include "client/native/search.h"
#include "client/native/symbols.h"
#include "client/sourcemap/files.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"

#define WITNESSES_MAX 1024 /* processes through which one binary is looked for */
#define LOCATORS_MAX 256   /* alive at once */
#define FAILURES_MAX 16    /* since each may have taken all the time that it was allowed */
#define READING "Reading the debug information of %s"

struct native {
    struct natives *natives;
    const char *path, *build_id;
    GArray *witnesses;  /* of struct profile_process, without their strings: who ran it */
    uint32_t seen_root; /* the last that was searched; more witnesses of it add nothing */

    /* Each search goes on where it left off, when there are new witnesses. */
    uint32_t asked_for_bytes, asked_for_lines;
    struct debug_files files; /* for bytes and symbols */
    struct symbols *symbols;
    GHashTable *imports;
    GPtrArray *reads;

    struct locator locator;
    GHashTable *chains; /* by address */
    bool failed;
};

struct natives {
    bool debug_info, skips_lines;
    int root;
    struct download download;
    GStringChunk *strings;
    GPtrArray *all;
    GHashTable *index; /* by binary, and by each process's use of it */
    GQueue locating;   /* those with a locator, the oldest first */
    uint32_t n_failures;
    const char *failed_path, *unshared_path; /* the first of each, or NULL */
};

static void files_clear(struct debug_files *files) {
    g_clear_pointer(&files->binary, file_free);
    g_clear_pointer(&files->debug, file_free);
    g_clear_pointer(&files->shared, file_free);
}

static void native_free(void *data) {
    struct native *native = data;

    locator_stop(&native->locator);
    g_hash_table_unref(native->chains);
    g_ptr_array_unref(native->reads);
    g_clear_pointer(&native->imports, g_hash_table_unref);
    symbols_free(native->symbols);
    files_clear(&native->files);
    g_array_unref(native->witnesses);
    g_free(native);
}

struct natives *natives_new(bool debug_info) {
    struct natives natives = {
        .debug_info = debug_info,
        .root = open("/", O_PATH | O_CLOEXEC),
        .strings = g_string_chunk_new(PATH_MAX),
        .all = g_ptr_array_new_with_free_func(native_free),
        .index = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
    };

    return g_memdup2(&natives, sizeof(natives));
}

void natives_free(struct natives *natives) {
    if (!natives)
        return;
    g_queue_clear(&natives->locating);
    g_hash_table_unref(natives->index);
    g_ptr_array_unref(natives->all);
    g_string_chunk_free(natives->strings);
    fd_close(&natives->root);
    g_free(natives);
}

void natives_skip_lines(struct natives *natives) {
    natives->skips_lines = true;
}

void natives_warn(const struct natives *natives) {
    if (natives->failed_path)
        log_line("warning: the debug information of %s%s is damaged or too large, so lines and "
                 "inlined functions are missing",
                 natives->failed_path, natives->n_failures > 1 ? " and others" : "");
    if (natives->unshared_path)
        log_line("warning: the debug information of %s needs a file made by dwz, which is missing; "
                 "so are some inlined functions",
                 natives->unshared_path);
    if (natives->download.failure)
        log_line("warning: gave up on the servers in DEBUGINFOD_URLS: %s",
                 natives->download.failure == -ETIME
                     ? "they are too slow; DEBUGINFOD_TIMEOUT and DEBUGINFOD_MAXTIME allow more"
                 : natives->download.failure == -ELIBACC ? "libdebuginfod is not installed"
                                                         : g_strerror(-natives->download.failure));
}

/*
 * Anyone can copy a build id, so users share nothing by it. With none, a file is known by its age,
 * and must be older than the process.
 */
static char *identify(const struct profile_process *process, const char *path, const char *id) {
    struct stat about;

    if (*id)
        return g_strdup_printf("id %u %zu %s%s", process->uid, strlen(id), id, path);

    auto_close int root = files_open_root(process);
    auto_close int fd = files_open(root, path, &about);
    uint64_t changed = fd < 0 ? UINT64_MAX : files_changed(root, path, &about);
    return g_strdup_printf("age %" PRIu32 " %" PRIu64 " %s", process->root,
                           changed > files_start_of(process) ? 0 : changed, path);
}

static struct native *add_native(struct natives *natives, const char *path, const char *build_id) {
    struct native native = {
        .natives = natives,
        .path = g_string_chunk_insert_const(natives->strings, path),
        .build_id = g_string_chunk_insert_const(natives->strings, build_id),
        .witnesses = g_array_new(false, false, sizeof(struct profile_process)),
        .reads = g_ptr_array_new_with_free_func((GDestroyNotify)g_bytes_unref),
        .chains = g_hash_table_new_full(NULL, NULL, NULL, g_free),
    };

    g_ptr_array_add(natives->all, g_memdup2(&native, sizeof(native)));
    return natives->all->pdata[natives->all->len - 1];
}

struct native *natives_find(struct natives *natives, const struct profile_process *process,
                            const char *path, const char *build_id) {
    g_autofree char *use = g_strdup_printf(
        "%" PRIx64 " %" PRIu32 " %" PRIu64 " %" PRIu32 " %zu %s%s", profile_machine(process),
        process->pid, process->start_ns, process->exec_count, strlen(build_id), build_id, path);
    struct native *native = g_hash_table_lookup(natives->index, use);

    if (native)
        return native;

    char *identity = identify(process, path, build_id);
    native = g_hash_table_lookup(natives->index, identity) ?: add_native(natives, path, build_id);
    g_hash_table_insert(natives->index, identity, native);
    g_hash_table_insert(natives->index, g_steal_pointer(&use), native);
    if (!native->witnesses->len ||
        (native->witnesses->len < WITNESSES_MAX && process->root != native->seen_root))
        g_array_append_vals(native->witnesses, process, 1);
    return native;
}

/* Adds to `files` what is in the root of one witness. The first has ours and debuginfod too. */
static void search_through(struct native *native, uint32_t number, struct debug_files *files,
                           bool needs_bytes) {
    struct natives *natives = native->natives;
    const struct profile_process *witness =
        &g_array_index(native->witnesses, struct profile_process, number);
    auto_close int root = files_open_root(witness);
    struct search search = {
        .path = native->path,
        .build_id = native->build_id,
        .their_root = root,
        .our_root = natives->root,
        .download = number == 0 && natives->debug_info ? &natives->download : NULL,
        .started = files_start_of(witness),
        .uid = witness->uid,
    };

    if (root >= 0)
        native->seen_root = witness->root;
    files->binary = files->binary ?: search_binary(&search);
    if (!files->binary && needs_bytes)
        files->binary = search_served_binary(&search);
    if (!natives->debug_info)
        return;
    if (!files->debug && !file_has_dwarf(files->binary))
        files->debug = search_debug_file(&search, files->binary);
    if (!files->shared && !needs_bytes)
        files->shared = search_shared_file(&search, files->debug ?: files->binary);
}

static const struct file *open_binary(struct native *native) {
    while (!native->files.binary && native->asked_for_bytes < native->witnesses->len)
        search_through(native, native->asked_for_bytes++, &native->files, true);
    return native->files.binary;
}

struct cursor native_bytes(struct native *native, uint64_t address, size_t size) {
    GBytes *bytes =
        open_binary(native) ? file_read_constant(native->files.binary, address, size) : NULL;

    if (!bytes)
        return (struct cursor){.failed = true};
    g_ptr_array_add(native->reads, bytes);
    return cursor_over(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes));
}

uint16_t native_machine(struct native *native) {
    const Elf64_Ehdr *header =
        open_binary(native) ? elf64_getehdr(native->files.binary->elf) : NULL;

    return header ? header->e_machine : EM_NONE;
}

const struct native_symbol *native_symbol(struct native *native, uint64_t address) {
    if (!native->symbols) {
        open_binary(native);
        native->symbols = symbols_new(native->files.binary, native->files.debug);
    }
    return symbols_find(native->symbols, address);
}

const char *native_import(struct native *native, uint64_t slot) {
    if (!native->imports)
        native->imports = symbols_list_imports(open_binary(native));
    return g_hash_table_lookup(native->imports, GSIZE_TO_POINTER(slot));
}

static void make_room(struct natives *natives) {
    if (natives->locating.length < LOCATORS_MAX)
        return;

    struct native *oldest = g_queue_pop_head(&natives->locating);
    locator_stop(&oldest->locator);
    oldest->asked_for_lines--;
}

static void give_up(struct native *native) {
    struct natives *natives = native->natives;

    locator_stop(&native->locator);
    native->failed = true;
    natives->n_failures++;
    natives->failed_path = natives->failed_path ?: native->path;
}

static void start_locator(struct native *native) {
    struct natives *natives = native->natives;
    __attribute__((cleanup(files_clear))) struct debug_files files = {0};

    while (!files.debug && !file_has_dwarf(files.binary)) {
        if (native->asked_for_lines == native->witnesses->len)
            return;
        search_through(native, native->asked_for_lines++, &files, false);
    }

    g_autofree char *shared_id = search_shared_id(files.debug ?: files.binary);
    if (shared_id && !files.shared)
        natives->unshared_path = natives->unshared_path ?: native->path;
    make_room(natives);
    g_queue_push_tail(&natives->locating, native);

    PROGRESS(progress, READING, native->path);
    if (!locator_start(&native->locator, &files, !natives->skips_lines))
        give_up(native);
}

static bool has_locator(struct native *native) {
    const struct natives *natives = native->natives;

    if (!native->locator.child.pid && natives->debug_info && !native->failed &&
        natives->n_failures < FAILURES_MAX)
        start_locator(native);
    return native->locator.child.pid;
}

bool native_has_dwarf_at(struct native *native, uint64_t address) {
    return g_hash_table_contains(native->chains, GSIZE_TO_POINTER(address)) ||
           (has_locator(native) && locator_covers(&native->locator, address));
}

/* Asks once, about the new addresses at the front. Returns how many the caller may skip. */
static size_t ask(struct native *native, const uint64_t *addresses, size_t count) {
    struct native_chain *chains[LOCATOR_BATCH];
    size_t n_new = 0;

    while (n_new < MIN(count, LOCATOR_BATCH) &&
           !g_hash_table_contains(native->chains, GSIZE_TO_POINTER(addresses[n_new])))
        n_new++;
    if (!n_new)
        return 1;
    if (!has_locator(native))
        return count;

    PROGRESS(progress, READING, native->path);
    size_t n_answers =
        locator_ask(&native->locator, addresses, n_new, native->natives->strings, chains);
    if (!n_answers)
        give_up(native);
    for (size_t i = 0; i < n_answers; i++)
        g_hash_table_insert(native->chains, GSIZE_TO_POINTER(addresses[i]), chains[i]);
    return n_answers;
}

void native_locate_ahead(struct native *native, const uint64_t *addresses, size_t count) {
    for (size_t done = 0; done < count;)
        done += ask(native, addresses + done, count - done);
}

const struct native_chain *native_locate(struct native *native, uint64_t address) {
    native_locate_ahead(native, &address, 1);
    return g_hash_table_lookup(native->chains, GSIZE_TO_POINTER(address));
}
