#include "client/elf/folder.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "client/command/draft.h"
#include "client/command/progress.h"
#include "client/elf/image.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

int folder_prepare(const char *path) {
    if (g_mkdir_with_parents(path, 0700) < 0 || access(path, W_OK | X_OK) < 0)
        return log_fail(-errno, "cannot write into %s: %s; choose another folder with --elf", path,
                        g_strerror(errno));
    return 0;
}

static int write_file(const char *path, const GPtrArray *versions) {
    g_autofree char *draft = NULL;
    auto_close int fd = draft_open(path, &draft);
    int result = fd < 0 ? fd : image_write(fd, versions);

    if (result == 0 && rename(draft, path) < 0)
        result = -errno;
    if (result < 0 && fd >= 0)
        unlink(draft);
    draft_release();
    if (result == -EOVERFLOW)
        return log_fail(result,
                        "cannot write %s: its addresses were reused too often; select "
                        "fewer with --since or --until",
                        path);
    if (result < 0)
        return log_fail(result, "cannot write %s: %s", path, g_strerror(-result));
    log_line("wrote %u compiled version%s to %s", versions->len, text_plural(versions->len), path);
    return 0;
}

/* A pid can come again, after an exec or in another process. */
static char *next_path(const char *folder, GHashTable *pids, uint32_t pid) {
    unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(pids, GUINT_TO_POINTER(pid))) + 1;
    g_autofree char *name = count > 1 ? g_strdup_printf("jit-%" PRIu32 ".%u.elf", pid, count)
                                      : g_strdup_printf("jit-%" PRIu32 ".elf", pid);

    g_hash_table_insert(pids, GUINT_TO_POINTER(pid), GUINT_TO_POINTER(count));
    return g_build_filename(folder, name, NULL);
}

int folder_write(const char *path, const struct compilations *compilations) {
    g_autoptr(GPtrArray) lists = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_process = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) pids = g_hash_table_new(NULL, NULL);
    PROGRESS(progress, "Writing ELF files to %s", path);
    int result = 0;

    for (guint i = 0; i < compilations->all->len; i++) {
        struct compiled *code = compilations->all->pdata[i];
        GPtrArray *list = g_hash_table_lookup(by_process, code->process);

        if (!list) {
            g_ptr_array_add(lists, list = g_ptr_array_new());
            g_hash_table_insert(by_process, (void *)code->process, list);
        }
        g_ptr_array_add(list, code);
    }
    if (compilations->n_left_out)
        log_line("warning: %" PRIu64 " versions are left out, as malformed or past 1 GiB in all",
                 compilations->n_left_out);
    if (!lists->len)
        return log_fail(-ENODATA, "the selected samples have no generated code with them; a saved "
                                  "profile has it if `jitprof-run` or `dump --with-code` made it");
    for (guint i = 0; i < lists->len && result == 0; i++) {
        const GPtrArray *list = lists->pdata[i];
        g_autofree char *file =
            next_path(path, pids, ((const struct compiled *)list->pdata[0])->process->pid);

        progress_set(&progress, (double)i / lists->len);
        result = write_file(file, list);
    }
    return result;
}
