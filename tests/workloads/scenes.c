/* scenes NAME SECONDS: spends CPU time in a place that is hard for a profiler to reach. */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/time.h>
#include <unistd.h>

#include "tests/workloads/plugin.h"
#include "tests/workloads/spin.h"

#define BUFFER_BYTES (1 << 20)
#define TIMER_MICROSECONDS 1000

static char buffer[BUFFER_BYTES];
static double seconds;
static volatile sig_atomic_t armed, handled;

static FRAME void handler_work(void) {
    spin(seconds);
}

static FRAME void on_signal(int number) {
    if (!armed || handled)
        return;
    handler_work();
    handled = 1;
}

static FRAME void interrupted(void) {
    armed = 1;
    while (!handled)
        ;
}

static FRAME void await_signal(int flags) {
    struct sigaction action = {.sa_handler = on_signal, .sa_flags = flags};
    struct timeval period = {.tv_usec = TIMER_MICROSECONDS};

    if (sigaction(SIGALRM, &action, NULL) < 0 ||
        setitimer(ITIMER_REAL, &(struct itimerval){period, period}, NULL) < 0)
        err(1, "timer");
    interrupted();
    KEEP_FRAME();
}

static FRAME void scene_signal(void) {
    await_signal(0);
    KEEP_FRAME();
}

static FRAME void scene_altstack(void) {
    if (sigaltstack(&(stack_t){.ss_sp = buffer, .ss_size = sizeof(buffer)}, NULL) < 0)
        err(1, "sigaltstack");
    await_signal(SA_ONSTACK);
    KEEP_FRAME();
}

static FRAME void scene_vdso(void) {
    struct timespec now;

    /* The coarse clock needs no system call, whatever the clock source. */
    while (cpu_seconds() < seconds)
        for (int i = 0; i < SPIN_STEPS; i++)
            clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
}

static FRAME void scene_kernel(void) {
    int fd = open("/dev/urandom", O_RDONLY | O_CLOEXEC);

    while (cpu_seconds() < seconds)
        if (read(fd, buffer, sizeof(buffer)) < 0)
            err(1, "/dev/urandom");
}

static FRAME void scene_plt(void) {
    while (cpu_seconds() < seconds)
        for (int i = 0; i < SPIN_STEPS; i++)
            plugin_nothing();
}

/* Saves and restores every register that it may, and does nothing else. */
static FRAME void all_prologue(void) {
    __builtin_unwind_init();
    KEEP_FRAME();
}

static FRAME void scene_prologue(void) {
    while (cpu_seconds() < seconds)
        for (int i = 0; i < SPIN_STEPS; i++)
            all_prologue();
}

static FRAME void scene_undumpable(void) {
    if (prctl(PR_SET_DUMPABLE, 0) < 0)
        err(1, "prctl");
    spin(seconds);
}

static const struct {
    const char *name;
    void (*play)(void);
} scenes[] = {
    {"signal", scene_signal},         {"altstack", scene_altstack}, {"vdso", scene_vdso},
    {"kernel", scene_kernel},         {"plt", scene_plt},           {"prologue", scene_prologue},
    {"undumpable", scene_undumpable},
};

int main(int argc, char **argv) {
    for (size_t i = 0; argc == 3 && i < sizeof(scenes) / sizeof(*scenes); i++)
        if (strcmp(argv[1], scenes[i].name) == 0) {
            seconds = strtod(argv[2], NULL);
            scenes[i].play();
            return 0;
        }
    errx(2, "usage: scenes NAME SECONDS");
}
