#include "client/query/demangle.h"

#include <glib.h>
#include <libiberty/demangle.h>
#include <setjmp.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>

/*
 * Back-references let a short symbol stand for a tree of any size, which libiberty walks, and not
 * always with output. It offers no way to stop, but its callback interfaces keep their state on
 * the stack, so a jump does.
 */
#define DEMANGLE_CPU_US 20000

static sigjmp_buf give_up;
static char output[DEMANGLE_MAX];
static size_t output_length;

static void on_output(const char *text, size_t length, void *context) {
    if (length > sizeof(output) - output_length)
        siglongjmp(give_up, 1);
    memcpy(output + output_length, text, length);
    output_length += length;
}

static void on_timeout(int number) {
    siglongjmp(give_up, 1);
}

static void catch_timeouts(void) {
    static bool caught;

    if (!caught)
        sigaction(SIGVTALRM, &(struct sigaction){.sa_handler = on_timeout, .sa_flags = SA_NODEFER},
                  NULL);
    caught = true;
}

static void set_timeout(suseconds_t microseconds) {
    setitimer(ITIMER_VIRTUAL, &(struct itimerval){.it_value.tv_usec = microseconds}, NULL);
}

static bool try_demangle(const char *symbol, int options) {
    if (sigsetjmp(give_up, false))
        return false;
    set_timeout(DEMANGLE_CPU_US);

    /* Rust comes first, because its older scheme is also valid C++. */
    output_length = 0;
    if (rust_demangle_callback(symbol, options, on_output, NULL))
        return true;
    output_length = 0;
    return cplus_demangle_v3_callback(symbol, options, on_output, NULL);
}

char *demangle(const char *symbol, bool full) {
    if (!g_str_has_prefix(symbol, "_Z") && !g_str_has_prefix(symbol, "_R"))
        return g_strdup(symbol);

    /* What follows an @, such as "plt" or a symbol version, is not part of the mangling. */
    const char *suffix = strchrnul(symbol, '@');
    g_autofree char *mangled = g_strndup(symbol, suffix - symbol);

    catch_timeouts();
    bool done = try_demangle(mangled, full ? DMGL_PARAMS | DMGL_ANSI : DMGL_NO_OPTS);
    set_timeout(0);

    return done ? g_strdup_printf("%.*s%s", (int)output_length, output, suffix) : g_strdup(symbol);
}
