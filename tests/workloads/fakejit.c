/*
 * The hands of a JIT whose mind is tests/e2e/fakejit.py.
 *
 * Each line of input is a command, four numbers, and bytes in hex. The answer is a line with one
 * number; the first line of output is the pid. Any failure ends the process. After `fork` the
 * child obeys until it exits.
 */
#include <err.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include <jitprof/jitprof.h>

#include "tests/workloads/spin.h"

#define N_NUMBERS 4
#define REPLY_MAX 4096

struct request {
    long n[N_NUMBERS];
    char *data; /* followed by a NUL */
    size_t size;
};

/* What generated code, and the native code between its frames, is called as. */
typedef void link_fn(uint64_t steps, void *const *callees);

static char **arguments;

static FRAME void native_bridge(uint64_t steps, void *const *callees) {
    ((link_fn *)callees[0])(steps, callees + 1);
    KEEP_FRAME();
}

static long do_bridge(const struct request *r) {
    return (long)native_bridge;
}

/* n[0] is microseconds of CPU time, and the bytes are addresses, each of which calls the next. */
static FRAME long do_call(const struct request *r) {
    void *const *chain = (void *const *)r->data;
    double end = cpu_seconds() + (double)r->n[0] / 1e6;

    while (cpu_seconds() < end)
        ((link_fn *)chain[0])(SPIN_STEPS, chain + 1);
    return 0;
}

static long do_mmap(const struct request *r) {
    int fd = (int)r->n[3];

    return (long)mmap(NULL, r->n[0], (int)r->n[1], (int)r->n[2] | (fd < 0 ? MAP_ANONYMOUS : 0), fd,
                      0);
}

static long do_mprotect(const struct request *r) {
    return mprotect((void *)r->n[0], r->n[1], (int)r->n[2]);
}

static long do_memfd(const struct request *r) {
    int fd = memfd_create(r->data, MFD_CLOEXEC);

    return ftruncate(fd, r->n[0]) < 0 ? -1 : fd;
}

static long do_poke(const struct request *r) {
    memcpy((void *)r->n[0], r->data, r->size);
    __builtin___clear_cache((char *)r->n[0], (char *)r->n[0] + r->size);
    return 0;
}

static long do_open(const struct request *r) {
    return open(r->data, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC | (int)r->n[0], 0644);
}

static long do_connect(const struct request *r) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    snprintf(address.sun_path, sizeof(address.sun_path), "%s", r->data);
    return connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0 ? -1 : fd;
}

static long do_write(const struct request *r) {
    return write((int)r->n[0], r->data, r->size) == (ssize_t)r->size ? 0 : -1;
}

/* Prints all that is left to read from n[0], before the answer. */
static long do_drain(const struct request *r) {
    char reply[REPLY_MAX];
    ssize_t size;

    while ((size = read((int)r->n[0], reply, sizeof(reply))) > 0)
        fwrite(reply, 1, size, stdout);
    return 0;
}

static long do_close(const struct request *r) {
    return close((int)r->n[0]);
}

static long do_load(const struct request *r) {
    return jitprof_load(&(struct jitprof_code){
        .struct_size = sizeof(struct jitprof_code),
        .address = (void *)r->n[0],
        .size = r->n[1],
        .owner.name = r->data,
    });
}

static long do_move(const struct request *r) {
    return jitprof_move((void *)r->n[0], (void *)r->n[1], r->n[2]);
}

static long do_unload(const struct request *r) {
    return jitprof_unload((void *)r->n[0], r->n[1]);
}

/* The child answers with its pid, and the parent once the child has ended. */
static long do_fork(const struct request *r) {
    pid_t child = fork();

    if (child <= 0)
        return child < 0 ? -1 : getpid();
    return waitpid(child, NULL, 0);
}

static long do_exec(const struct request *r) {
    return execv(arguments[0], arguments);
}

static long do_dumpable(const struct request *r) {
    return prctl(PR_SET_DUMPABLE, r->n[0]);
}

static long do_exit(const struct request *r) {
    _exit(0);
}

static long do_kill(const struct request *r) {
    return raise(SIGKILL);
}

#define COMMAND(name)                                                                              \
    { #name, do_##name }

static const struct command {
    const char *name;
    long (*run)(const struct request *request);
} commands[] = {
    COMMAND(bridge), COMMAND(call), COMMAND(mmap),    COMMAND(mprotect), COMMAND(memfd),
    COMMAND(poke),   COMMAND(open), COMMAND(connect), COMMAND(write),    COMMAND(drain),
    COMMAND(close),  COMMAND(load), COMMAND(move),    COMMAND(unload),   COMMAND(fork),
    COMMAND(exec),   COMMAND(exit), COMMAND(kill),    COMMAND(dumpable),
};

static const struct command *parse(char *line, struct request *request) {
    const char *name = strsep(&line, " ");

    for (int i = 0; line && i < N_NUMBERS; i++)
        request->n[i] = strtol(strsep(&line, " "), NULL, 0);
    request->size = line ? strlen(line) / 2 : 0;
    request->data = calloc(request->size + 1, 1);
    for (size_t i = 0; i < request->size; i++)
        request->data[i] = (char)strtol((char[]){line[2 * i], line[2 * i + 1], 0}, NULL, 16);

    for (size_t i = 0; i < sizeof(commands) / sizeof(*commands); i++)
        if (strcmp(name, commands[i].name) == 0)
            return &commands[i];
    errx(2, "no command %s", name);
}

int main(int argc, char **argv) {
    char *line = NULL;
    size_t capacity = 0;

    arguments = argv;
    setlinebuf(stdout);
    printf("%d\n", getpid());
    while (getline(&line, &capacity, stdin) > 0) {
        struct request request = {0};
        const struct command *command = parse(line, &request);
        long answer = command->run(&request);

        if (answer < 0)
            err(1, "%s gave %ld", command->name, answer);
        printf("%ld\n", answer);
        free(request.data);
    }
    free(line);
    return 0;
}
