/*
 * The binaries that have been loaded, shared by every process that maps them. They are known by
 * inode and times, not by build id, which anyone can forge.
 */
#pragma once

#include <sys/stat.h>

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
    char *key;
};

/* Takes over `fd`, and starts loading it unless that has been done. Returns a reference. */
struct module *module_get(int fd, const struct stat *file, const char *path,
                          const struct target *target);
struct module *module_get_vdso(void);
void module_unref(struct module *module);

/* Where its table is in the arena, putting it there if need be. 0 if there is no room. */
uint32_t module_publish(struct module *module);

/*
 * Drops what has been idle longest, if memory or the arena is short. Returns whether it did:
 * then what was published or cached of an evicted module may not be used any more.
 */
bool module_make_room(uint64_t now);
