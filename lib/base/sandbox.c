#include "lib/base/sandbox.h"

#include <errno.h>
#include <glib.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#define STATM_DATA_FIELD 5

static bool lower_limit(int resource, rlim_t most) {
    struct rlimit limit;

    if (getrlimit(resource, &limit) < 0)
        return false;
    limit.rlim_cur = limit.rlim_max = MIN(limit.rlim_max, most);
    return setrlimit(resource, &limit) == 0;
}

/* On top of what is reserved already, which under a sanitizer is terabytes. */
static bool limit_memory(uint64_t more) {
    g_autofree char *text = NULL;

    if (!g_file_get_contents("/proc/self/statm", &text, NULL, NULL))
        return false;

    char *field = text;
    uint64_t pages = 0;
    for (int i = 0; i <= STATM_DATA_FIELD; i++)
        pages = g_ascii_strtoull(field, &field, 10);
    return lower_limit(RLIMIT_DATA, pages * (uint64_t)getpagesize() + more);
}

static bool allow_on(scmp_filter_ctx filter, int call, int fd) {
    return seccomp_rule_add(filter, SCMP_ACT_ALLOW, call, 1, SCMP_A0(SCMP_CMP_EQ, (unsigned)fd)) ==
           0;
}

static bool allow_calls(scmp_filter_ctx filter, int socket, int result) {
    static const int plain[] = {
        SCMP_SYS(brk),   SCMP_SYS(munmap), SCMP_SYS(mremap),      SCMP_SYS(madvise),
        SCMP_SYS(fstat), SCMP_SYS(futex),  SCMP_SYS(sigaltstack), SCMP_SYS(exit_group),
    };
    /* RLIMIT_DATA counts neither shared memory nor stacks. */
    const struct scmp_arg_cmp mapping[] = {
        SCMP_A2(SCMP_CMP_MASKED_EQ, PROT_EXEC, 0),
        SCMP_A3(SCMP_CMP_MASKED_EQ, MAP_SHARED | MAP_GROWSDOWN, 0),
    };

    for (size_t i = 0; i < G_N_ELEMENTS(plain); i++)
        if (seccomp_rule_add(filter, SCMP_ACT_ALLOW, plain[i], 0) < 0)
            return false;
    return seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, SCMP_SYS(mmap), G_N_ELEMENTS(mapping),
                                  mapping) == 0 &&
           allow_on(filter, SCMP_SYS(sendmsg), socket) &&
           allow_on(filter, SCMP_SYS(recvmsg), socket) && allow_on(filter, SCMP_SYS(write), result);
}

bool sandbox_enter(struct sandbox sandbox) {
    scmp_filter_ctx filter =
        seccomp_init(sandbox.is_lenient ? SCMP_ACT_ERRNO(EPERM) : SCMP_ACT_KILL_PROCESS);

    return filter && limit_memory(sandbox.memory) && lower_limit(RLIMIT_CPU, sandbox.cpu_seconds) &&
           lower_limit(RLIMIT_FSIZE, sandbox.result_size) && lower_limit(RLIMIT_CORE, 0) &&
           prctl(PR_SET_DUMPABLE, 0) == 0 && allow_calls(filter, sandbox.socket, sandbox.result) &&
           seccomp_load(filter) == 0;
}
