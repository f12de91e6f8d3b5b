/*
 * launch CGROUP_PROCS UID STARTED_FD COMMAND...: becomes COMMAND, in a cgroup and as a user.
 * STARTED_FD closes at that moment. A fork of the test runner would put its own image in profiles.
 */
#include <err.h>
#include <fcntl.h>
#include <grp.h>
#include <stdlib.h>
#include <unistd.h>

int main(int argc, char **argv) {
    if (argc < 5)
        errx(2, "usage: launch CGROUP_PROCS UID STARTED_FD COMMAND...");

    uid_t uid = (uid_t)strtoul(argv[2], NULL, 0);
    int procs = open(argv[1], O_WRONLY | O_CLOEXEC);

    if (procs < 0 || write(procs, "0", 1) < 0)
        err(1, "%s", argv[1]);
    if (uid && (setgroups(0, NULL) < 0 || setgid(uid) < 0 || setuid(uid) < 0))
        err(1, "uid %u", uid);
    if (fcntl((int)strtol(argv[3], NULL, 0), F_SETFD, FD_CLOEXEC) < 0)
        err(1, "descriptor %s", argv[3]);
    execvp(argv[4], argv + 4);
    err(1, "%s", argv[4]);
}
