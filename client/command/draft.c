#include "client/command/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/signals.h"

static const char *volatile draft_path;

static void remove_draft_and_end(int number) {
    if (draft_path)
        unlink(draft_path);
    raise(number);
}

int draft_open(const char *final, char **path) {
    signals_precede((int[]){SIGHUP, SIGINT, SIGTERM, SIGXFSZ, 0}, remove_draft_and_end);
    *path = g_strconcat(final, ".XXXXXX", NULL);

    int fd = mkostemp(*path, O_CLOEXEC);
    if (fd < 0)
        return -errno;
    draft_path = *path;
    return fd;
}

void draft_release(void) {
    draft_path = NULL;
}
