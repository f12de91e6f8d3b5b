#include "client/command/draft.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static const char *volatile draft_path;

static void remove_draft_and_end(int number) {
    if (draft_path)
        unlink(draft_path);
    raise(number);
}

static void remove_draft_on_signals(void) {
    static const int numbers[] = {SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
    const struct sigaction action = {.sa_handler = remove_draft_and_end, .sa_flags = SA_RESETHAND};

    for (size_t i = 0; i < G_N_ELEMENTS(numbers); i++) {
        struct sigaction before;

        sigaction(numbers[i], NULL, &before);
        if (before.sa_handler != SIG_IGN)
            sigaction(numbers[i], &action, NULL);
    }
}

int draft_open(const char *final, char **path) {
    remove_draft_on_signals();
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
