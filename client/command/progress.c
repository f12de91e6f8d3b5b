#include "client/command/progress.h"

#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "client/render/fit.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#define DELAY_NS NS_PER_S
#define SLOW_NS (300 * NS_PER_MS)
#define TICK_NS (100 * NS_PER_MS)
#define DEFAULT_WIDTH 80
#define LABEL_WIDTH_MIN 16
#define BAR "===================="
#define BAR_WIDTH ((int)sizeof(BAR) - 1)

static struct {
    GMutex lock;
    GCond ended;
    GThread *painter; /* while there is work */
    struct progress *innermost;
    uint64_t busy_since, idle_since;
    size_t drawn; /* columns */
    bool muted;
} line;

/* Blanks, since a dumb terminal has no other way. */
static void draw(const char *text) {
    size_t width = fit_width(text);

    if (!width && !line.drawn)
        return;

    g_autofree char *bytes = g_strdup_printf(
        "\r%s%*s%s", text, (int)(line.drawn - MIN(line.drawn, width)), "", width ? "" : "\r");
    fd_write_all(STDERR_FILENO, bytes, strlen(bytes));
    line.drawn = width;
}

/* A line that reached the last column could wrap, and then could not be erased. */
static size_t room(void) {
    struct winsize size = {0};

    ioctl(STDERR_FILENO, TIOCGWINSZ, &size);
    return MAX(size.ws_col ?: DEFAULT_WIDTH, 2) - 1;
}

static char *describe(uint64_t now, size_t width) {
    const struct progress *named = line.innermost, *measured;
    g_autoptr(GString) figures = g_string_new(NULL);

    while (named->outer && now - named->start < SLOW_NS)
        named = named->outer;
    for (measured = named; measured && measured->part < 0;)
        measured = measured->outer;
    if (measured && width > LABEL_WIDTH_MIN + 2 * BAR_WIDTH)
        g_string_append_printf(figures, " [%-*.*s]", BAR_WIDTH, (int)(measured->part * BAR_WIDTH),
                               BAR);
    if (measured)
        g_string_append_printf(figures, " %d%%,", (int)(measured->part * 100));
    g_string_append_printf(figures, " %u s", (unsigned)((now - line.busy_since) / NS_PER_S));
    if (width < LABEL_WIDTH_MIN + figures->len)
        g_string_truncate(figures, 0);

    g_autofree char *label = fit_text(named->label, width - figures->len);
    return g_strconcat(label, figures->str, NULL);
}

static bool is_in_background(void) {
    pid_t foreground = tcgetpgrp(STDERR_FILENO);

    return foreground > 0 && foreground != getpgrp();
}

static void *paint(void *unused) {
    g_mutex_lock(&line.lock);
    while (line.innermost) {
        g_cond_wait_until(&line.ended, &line.lock,
                          g_get_monotonic_time() + (gint64)(TICK_NS / NS_PER_US));

        uint64_t now = clock_now();
        if (is_in_background()) {
            line.drawn = 0;
        } else if (line.innermost && !line.muted && now - line.busy_since >= DELAY_NS) {
            g_autofree char *text = describe(now, room());

            draw(text);
        }
    }
    g_mutex_unlock(&line.lock);
    return NULL;
}

static void write_log(const char *message) {
    g_mutex_lock(&line.lock);
    draw("");
    log_write(message);
    g_mutex_unlock(&line.lock);
}

static void before_fork(void) {
    g_mutex_lock(&line.lock);
}

static void after_fork(void) {
    g_mutex_unlock(&line.lock);
}

/* A child has no painter, and the line is its parent's. */
static void in_child(void) {
    line.muted = true;
    line.painter = NULL;
    line.drawn = 0;
    after_fork();
}

static bool is_on_terminal(void) {
    static int on_terminal = -1;

    if (on_terminal < 0 && (on_terminal = isatty(STDERR_FILENO))) {
        pthread_atfork(before_fork, after_fork, in_child);
        log_set_writer(write_log);
    }
    return on_terminal;
}

/* Signals stay the main thread's business. Without a thread there is just no line. */
static void start_painter(void) {
    sigset_t all, before;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    line.painter = g_thread_try_new("progress", paint, NULL, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

void progress_begin(struct progress *progress, const char *format, ...) {
    va_list arguments;

    *progress = (struct progress){0};
    if (line.muted || !is_on_terminal())
        return;
    va_start(arguments, format);
    g_autofree char *label = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    *progress = (struct progress){line.innermost, text_printable(label), clock_now(), -1};

    g_mutex_lock(&line.lock);
    /* Pieces that follow one another are one wait to whoever is watching. */
    if (!progress->outer && progress->start - line.idle_since > TICK_NS)
        line.busy_since = progress->start;
    line.innermost = progress;
    g_mutex_unlock(&line.lock);
    if (!progress->outer)
        start_painter();
}

void progress_set(struct progress *progress, double part) {
    g_mutex_lock(&line.lock);
    progress->part = CLAMP(part, 0, 1);
    g_mutex_unlock(&line.lock);
}

void progress_end(struct progress *progress) {
    if (!progress->label)
        return;
    g_mutex_lock(&line.lock);
    line.innermost = progress->outer;
    if (!line.innermost) {
        draw("");
        line.idle_since = clock_now();
        g_cond_signal(&line.ended);
    }
    g_mutex_unlock(&line.lock);
    if (!line.innermost)
        g_clear_pointer(&line.painter, g_thread_join);
    g_clear_pointer(&progress->label, g_free);
}

void progress_mute(bool muted) {
    g_mutex_lock(&line.lock);
    draw("");
    line.muted = muted;
    g_mutex_unlock(&line.lock);
}
