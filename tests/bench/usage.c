/*
 * Usage: usage FILE COMMAND...
 *
 * Runs the command, and writes its CPU microseconds and its peak resident KiB to FILE. A child of
 * Python's own would inherit Python's peak.
 */
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    struct rusage usage;
    struct timeval cpu;
    int status;

    if (argc < 3)
        errx(2, "usage: usage FILE COMMAND...");

    pid_t child = fork();
    if (child == 0)
        execvp(argv[2], argv + 2);
    if (child <= 0 || wait4(child, &status, 0, &usage) < 0)
        err(EXIT_FAILURE, "cannot run %s", argv[2]);

    FILE *out = fopen(argv[1], "w");
    timeradd(&usage.ru_utime, &usage.ru_stime, &cpu);
    if (!out ||
        fprintf(out, "%ld %ld\n", cpu.tv_sec * 1000000 + cpu.tv_usec, usage.ru_maxrss) < 0 ||
        fclose(out) != 0)
        err(EXIT_FAILURE, "cannot write %s", argv[1]);
    return status ? EXIT_FAILURE : EXIT_SUCCESS;
}
