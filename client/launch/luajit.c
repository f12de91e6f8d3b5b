#include "client/launch/luajit.h"

#include <glib.h>

#include "lib/base/installed.h"

/* Every version of Lua reads decimal escapes. */
static void append_quoted(GString *code, const char *text) {
    g_string_append_c(code, '"');
    for (; *text; text++)
        if (g_ascii_isprint(*text) && *text != '"' && *text != '\\')
            g_string_append_c(code, *text);
        else
            g_string_append_printf(code, "\\%03u", (guchar)*text);
    g_string_append_c(code, '"');
}

char *luajit_compose_init(const char *own) {
    g_autofree char *module =
        installed_find("../share/lua/5.1/jitprof.lua", "../agents/jitprof.lua");

    if (!module)
        return NULL;

    /* On one line, so that errors in the user's code keep their line numbers. */
    GString *code = g_string_new("if jit then pcall(dofile, ");
    append_quoted(code, module);
    g_string_append(code, ") end ");
    if (own && *own == '@') {
        g_string_append(code, "dofile ");
        append_quoted(code, own + 1);
    } else if (own) {
        g_string_append(code, own);
    }
    return g_string_free(code, FALSE);
}
