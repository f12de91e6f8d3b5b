#include "lib/control/session.h"

#include <glib.h>

static char *session_path(const char *dir, const char *name, const char *system_path) {
    if (!dir)
        dir = g_getenv(SESSION_DIR_VARIABLE);
    return dir && *dir ? g_build_filename(dir, name, NULL) : g_strdup(system_path);
}

char *session_socket_path(const char *dir) {
    return session_path(dir, "socket", "/run/jitprof/socket");
}

char *session_store_path(const char *dir) {
    return session_path(dir, "store", "/var/lib/jitprof");
}
