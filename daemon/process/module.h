/*
 * The binaries that have been loaded, shared by every process that maps them. They are known by
 * inode and times, not by build id, which anyone can forge. Each is loaded through one user's
 * view of the filesystem and at that user's cost, and the others do not depend on that going well.
 */
#pragma once

#include <sys/stat.h>

#include "daemon/engine/quota.h"
#include "daemon/monitor/request.h"
#include "daemon/unwind/arena.h"
#include "daemon/worker/binary.h"

#define MODULE_VDSO "[vdso]"

enum module_state {
    MODULE_LOADING,
    MODULE_READY,
    MODULE_FAILED,
    MODULE_EVICTED, /* whoever still needs it opens the file again */
};

/* Counted. */
struct module {
    enum module_state state;
    uint32_t id;
    uint64_t used; /* the time of the latest sample that passed through it */
    struct binary *binary;
    char *build_id;
    struct arena_block table;
    uid_t table_payer;
    char *key;
    uid_t loader;
    uint64_t started;
    bool has_debug_file; /* which its loader may have put there */
    struct charge charge;
};

/*
 * Takes over `fd`, and starts loading it unless that has been done. Returns a reference, or NULL if
 * the target's user is past their limits.
 */
struct module *module_get(int fd, const struct stat *file, const char *path,
                          const struct target *target);
/* If not, module_get() gives the user one of their own. */
bool module_serves(const struct module *module, uid_t user);
struct module *module_get_vdso(void);
void module_unref(struct module *module);

/* Where its table is in the arena, putting it there at that user's cost. 0 if there is no room. */
uint32_t module_publish(struct module *module, uid_t uid);

/*
 * Drops what has been idle longest, if memory or the arena is short. Returns whether it did:
 * then what was published or cached of an evicted module may not be used any more.
 */
bool module_make_room(uint64_t now);
