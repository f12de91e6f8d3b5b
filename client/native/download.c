#include "client/native/download.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <glib.h>
#include <stdbool.h>

#include "client/command/progress.h"
#include "client/native/child.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"

#define TOTAL_SECONDS 30  /* for all files, unless DEBUGINFOD_MAXTIME gives another figure */
#define STALL_SECONDS "5" /* the default for DEBUGINFOD_TIMEOUT, whose own is 90 */
#define CACHE_SECONDS 5
#define NO_SERVERS " " /* with an empty list, the library would not look in its cache */

struct wish {
    enum download_kind kind;
    const char *build_id;
    bool from_cache;
};

/* It is loaded only now, because it and libcurl take longer to load than a small report does. */
static int find(const struct wish *wish) {
    void *library = dlopen(DEBUGINFOD_SONAME, RTLD_LAZY);

    if (!library)
        return -ELIBACC;

    typeof(debuginfod_begin) *begin = dlsym(library, "debuginfod_begin");
    typeof(debuginfod_find_debuginfo) *fetch =
        dlsym(library, wish->kind == DOWNLOAD_BINARY ? "debuginfod_find_executable"
                                                     : "debuginfod_find_debuginfo");
    debuginfod_client *client = begin();
    return client ? fetch(client, (const unsigned char *)wish->build_id, 0, NULL) : -ENOMEM;
}

static void serve(void *context) {
    const struct wish *wish = context;

    g_setenv(DEBUGINFOD_TIMEOUT_ENV_VAR, STALL_SECONDS, false);
    g_setenv(DEBUGINFOD_RETRY_LIMIT_ENV_VAR, "0", false);
    if (wish->from_cache)
        g_setenv(DEBUGINFOD_URLS_ENV_VAR, NO_SERVERS, true);

    int fd = find(wish);
    fd_send(CHILD_SOCKET, &fd, sizeof(fd), &(struct fd_parcel){.fds = {fd, -1}});
}

/* A build id comes from a profile, and goes into a URL and a path. */
static bool is_build_id(const char *text) {
    return *text && !text[strspn(text, "0123456789abcdef")] && strlen(text) % 2 == 0 &&
           strlen(text) <= 128;
}

static uint64_t time_left(const struct download *download) {
    uint64_t seconds = g_ascii_strtoull(g_getenv(DEBUGINFOD_MAXTIME_ENV_VAR) ?: "", NULL, 10);
    uint64_t total = MIN(seconds ?: TOTAL_SECONDS, INT32_MAX) * NS_PER_S;

    return total - MIN(total, download->spent_ns);
}

int download_open(struct download *download, enum download_kind kind, const char *build_id) {
    const char *urls = g_getenv(DEBUGINFOD_URLS_ENV_VAR) ?: "";

    if (!download || !urls[strspn(urls, " ")] || !is_build_id(build_id))
        return -ENOENT;

    PROGRESS(progress, "Downloading %s from debuginfod", build_id);
    struct wish wish = {kind, build_id, download->failure != 0};
    uint64_t start = clock_read(CLOCK_MONOTONIC);
    struct child child = child_start(
        NULL, serve, &wish, wish.from_cache ? CACHE_SECONDS * NS_PER_S : time_left(download));
    struct fd_parcel parcel = FD_PARCEL_EMPTY;
    int result = -ETIME;

    if (child.pid)
        fd_receive(child.socket, &result, sizeof(result), &parcel);
    child_stop(&child);
    download->spent_ns += clock_read(CLOCK_MONOTONIC) - start;
    /* The last is the answer to a file that is larger than DEBUGINFOD_MAXSIZE. */
    if (result < 0 && result != -ENOENT && result != -EFBIG && !download->failure)
        download->failure = result;
    return result < 0 ? result : parcel.fds[0];
}
