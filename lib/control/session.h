/* Where a daemon keeps its socket and store. Both functions return new strings (g_free). */
#pragma once

#define SESSION_DIR_VARIABLE "JITPROF_SESSION_DIR"

/* `dir` is the --session-dir option, or NULL to use the environment and then the system's paths. */
char *session_socket_path(const char *dir);
char *session_store_path(const char *dir);
