/* What the engine may ask the monitor to open. The answer is one descriptor, read-only for a file.
 */
#pragma once

#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* A start time that no process has. */
#define TARGET_GONE UINT64_MAX

/* Ends the name of the one kind of debug file that is not ELF. */
#define REQUEST_SYM_SUFFIX ".sym"

/* A process, with enough to tell it from a later one with its pid. */
struct target {
    pid_t pid;
    pid_t tid;    /* one of its threads, in case the first has ended */
    pid_t parent; /* may show the same filesystem once the process has gone */
    pid_t inner_pid;
    uid_t uid;
    uid_t owner;       /* of its samples: root if its user may not look into it */
    uint64_t start_ns; /* or 0 for whichever process has the pid */
    uint32_t mount_namespace;
    uint32_t root; /* a profile_root(), once it has been sampled */
};

enum request_kind {
    REQUEST_PROC,       /* `path` is maps, status, stat, cgroup, mem, task, exe or ns/mnt */
    REQUEST_MAPPED,     /* the binary, dump or registry at `start`; -ENOEXEC if it is none */
    REQUEST_DEBUG_FILE, /* an ELF or .sym file at `path` that root or `file_owner` owns */
    REQUEST_TMP,        /* the target's /tmp, which outlasts a container while it is held */
    REQUEST_PERF_MAP,   /* in the /tmp passed along; -EPERM if it is not the target's own */
    REQUEST_OPEN_DUMP,  /* a jitdump that the target holds open */
    REQUEST_PROGRAM,    /* loads the collector's optional program `path`, with scratch of its own */
    REQUEST_TRACEPOINT, /* a link from the program passed along to the tracepoint that it names */
    REQUEST_UPROBE,     /* one from it to `uprobe` in REQUEST_MAPPED's file, in the target alone */
    REQUEST_TICKS,      /* the two perf events of `cpu`, which has come online since the start */
    REQUEST_SIDEBAND,
};

/* Offsets in a file. */
struct uprobe {
    uint64_t offset;
    uint64_t semaphore; /* of a USDT probe, or 0 */
    uint64_t cookie;    /* for bpf_get_attach_cookie() */
};

struct request {
    enum request_kind kind;
    struct target target;
    uid_t file_owner;
    uint64_t start;
    uint64_t end;
    uint64_t inode;
    uint64_t mapped_wall_ns; /* a binary that changed after this is not the one that was mapped */
    struct uprobe uprobe;
    int cpu;
    char path[PATH_MAX];
};

/* In the engine. A call blocks, is safe on any thread, and returns a descriptor or -errno. */
void request_set_socket(int socket);
int request_call(struct request *request, const char *path, int directory);

/* Whether a path is worth opening to see if it is a jitdump. */
bool request_may_be_dump(const char *path);
