#include "daemon/monitor/privilege.h"

#include <errno.h>
#include <glib.h>
#include <grp.h>
#include <pwd.h>
#include <stdbool.h>
#include <sys/capability.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "lib/base/log.h"

#define ENGINE_USER "jitprofd"
#define NOBODY 65534

typedef struct _cap_struct capabilities;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(capabilities, cap_free)

static bool holds(cap_t set, cap_value_t capability) {
    cap_flag_value_t value = CAP_CLEAR;

    cap_get_flag(set, capability, CAP_EFFECTIVE, &value);
    return value == CAP_SET;
}

int privilege_check(void) {
    g_autoptr(capabilities) set = cap_get_proc();

    if (holds(set, CAP_SYS_ADMIN) || (holds(set, CAP_BPF) && holds(set, CAP_PERFMON)))
        return 0;
    return log_fail(-EPERM, "missing privilege: sampling needs CAP_BPF and CAP_PERFMON; run it as "
                            "root, with sudo or `systemctl start jitprofd`");
}

struct account privilege_engine_account(pid_t private_pid) {
    g_autofree char *process = g_strdup_printf("/proc/%d", private_pid);
    struct stat owner;

    /* Given capabilities rather than root, it cannot become anyone else. */
    if (geteuid() != 0)
        return (struct account){geteuid(), getegid()};
    if (private_pid && stat(process, &owner) == 0)
        return (struct account){owner.st_uid, owner.st_gid};

    const struct passwd *user = getpwnam(ENGINE_USER);
    return user ? (struct account){user->pw_uid, user->pw_gid} : (struct account){NOBODY, NOBODY};
}

/* Uprobes need the last, as does any perf event under Debian's perf_event_paranoid. */
static const cap_value_t for_probes[] = {CAP_BPF, CAP_PERFMON, CAP_SYS_ADMIN};

static int keep_only(const cap_value_t *wanted, size_t n_wanted, bool may_probe) {
    g_autoptr(capabilities) held = cap_get_proc();
    g_autoptr(capabilities) kept = cap_init();

    for (size_t i = 0; i < n_wanted; i++) {
        if (!holds(held, wanted[i]))
            continue;
        cap_set_flag(kept, CAP_PERMITTED, 1, &wanted[i], CAP_SET);
        cap_set_flag(kept, CAP_EFFECTIVE, 1, &wanted[i], CAP_SET);
    }
    for (size_t i = 0; may_probe && i < G_N_ELEMENTS(for_probes); i++)
        if (holds(held, for_probes[i]))
            cap_set_flag(kept, CAP_PERMITTED, 1, &for_probes[i], CAP_SET);
    if (cap_set_proc(kept) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return log_fail(-errno, "cannot drop capabilities: %m");
    return 0;
}

int privilege_drop_monitor(void) {
    /* Others' /proc entries, their 0600 dumps, and their map_files. */
    static const cap_value_t wanted[] = {CAP_SYS_PTRACE, CAP_DAC_READ_SEARCH,
                                         CAP_CHECKPOINT_RESTORE};

    return keep_only(wanted, G_N_ELEMENTS(wanted), true);
}

void privilege_for_probes(bool raised) {
    g_autoptr(capabilities) set = cap_get_proc();

    for (size_t i = 0; i < G_N_ELEMENTS(for_probes); i++) {
        cap_flag_value_t permitted = CAP_CLEAR;

        cap_get_flag(set, for_probes[i], CAP_PERMITTED, &permitted);
        cap_set_flag(set, CAP_EFFECTIVE, 1, &for_probes[i], raised ? permitted : CAP_CLEAR);
    }
    cap_set_proc(set);
}

int privilege_drop_engine(struct account account) {
    if (account.uid != geteuid() &&
        (setgroups(0, NULL) < 0 || setgid(account.gid) < 0 || setuid(account.uid) < 0))
        return log_fail(-errno, "cannot become uid %u: %m; it needs CAP_SETUID and CAP_SETGID",
                        account.uid);
    return keep_only(NULL, 0, false);
}
