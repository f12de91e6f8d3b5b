#include "client/launch/switches.h"

#include <glib.h>
#include <grp.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "client/dotnet/version.h"
#include "client/launch/luajit.h"
#include "client/launch/program.h"

/* A shared runtime's folder is named after its version, and an application's own is not. */
static const char *launch_dotnet_objection(const char *engine) {
    g_autofree char *folder = g_path_get_dirname(engine);
    g_autofree char *version = g_path_get_basename(folder);

    return version_objection(version);
}

bool launch_can_hold_code(const char *folder) {
    struct statvfs mount;

    return access(folder, W_OK | X_OK) == 0 && statvfs(folder, &mount) == 0 &&
           !(mount.f_flag & ST_NOEXEC);
}

/* jsc puts its dump in /tmp and Bun in $TMPDIR, and each maps it as code. */
static const char *launch_jsc_objection(const char *engine) {
    return launch_can_hold_code("/tmp") && launch_can_hold_code(g_get_tmp_dir())
               ? NULL
               : "aborts if /tmp or $TMPDIR is not writable, or is mounted noexec";
}

#define PHP_QUESTION "\"$0\" -i | grep -aEq 'opcache.jit_debug => (0x)?[1-9]'"
#define PHP_USAGE "PHP information" /* what its own programs say of -i */

static void become_owner(void *data) {
    const struct stat *file = data;

    if (file->st_uid != geteuid() &&
        (setgroups(0, NULL) < 0 || setgid(file->st_gid) < 0 || setuid(file->st_uid) < 0))
        _exit(EXIT_FAILURE);
}

/*
 * Only PHP knows which .ini files it reads. The command chose the program, and may have given up
 * our rights first. One that only embeds PHP would do its work again, so it is not asked.
 */
static bool launch_php_keeps_files(const char *program, const char *map) {
    static char *asked;
    static bool keeps;
    struct stat file;
    int status = 0;

    if (g_strcmp0(program, asked) == 0)
        return keeps;
    if (lstat(map, &file) < 0 || !program_holds(program, PHP_USAGE))
        return false;
    g_free(asked);
    asked = g_strdup(program);
    g_spawn_sync(NULL, (char *[]){"/bin/sh", "-c", PHP_QUESTION, asked, NULL}, NULL,
                 G_SPAWN_STDERR_TO_DEV_NULL, become_owner, &file, NULL, NULL, &status, NULL);
    keeps = status == 0;
    return keeps;
}

#define MEMBERS(...) __VA_ARGS__
#define RUNTIME(name, marker, launch, reading) {name, marker, MEMBERS launch},
const struct launch launches[] = {
#include "lib/runtime/table.def"
};
const size_t n_launches = G_N_ELEMENTS(launches);

bool launch_has_switch(const char *name) {
    for (size_t i = 0; i < n_launches; i++)
        if (g_str_equal(name, launches[i].name))
            return !launches[i].adds_only_lines &&
                   (launches[i].variables[0] || launches[i].arguments[0]);
    return false;
}
