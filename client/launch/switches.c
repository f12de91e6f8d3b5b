#include "client/launch/switches.h"

#include <glib.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "client/dotnet/version.h"
#include "client/launch/luajit.h"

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

/* Only PHP knows which .ini files it reads. */
static bool launch_php_keeps_files(const char *program) {
    static char *asked;
    static bool keeps;
    int status = 0;

    if (g_strcmp0(program, asked) == 0)
        return keeps;
    g_free(asked);
    asked = g_strdup(program);
    g_spawn_sync(NULL, (char *[]){"/bin/sh", "-c", PHP_QUESTION, asked, NULL}, NULL,
                 G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, NULL, NULL, &status, NULL);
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
