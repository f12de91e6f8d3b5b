/*
 * What the daemon needs of an ELF file. A disposable, sandboxed worker parses the file; the daemon
 * checks the shape of what comes back and never looks at the file itself.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "daemon/alloc/allocators.h"
#include "daemon/runtime/runtime.h"
#include "lib/profile/vocabulary.h"

#define BINARY_BUILD_ID_MAX 64

/* The name that jitprofd runs itself under to be a worker. */
#define WORKER_NAME "jitprof-worker"

struct symbols;

struct binary {
    uint8_t build_id[BINARY_BUILD_ID_MAX];
    size_t build_id_size;
    GBytes *unwind;       /* a table (daemon/unwind/table.h); never NULL, perhaps empty */
    uint64_t unwind_base; /* the ELF address of the table's offset 0 */
    uint64_t dart_from;   /* the ELF address from which the code was compiled from Dart, or 0 */
    GArray *segments;
    struct symbols *symbols;
    const struct runtime *runtime; /* the one that it contains, or NULL */
    char runtime_version[32];
    struct runtime_facts runtime_facts;
    struct allocators allocators;
    struct gc_probes gc_probes;
};

struct binary_order {
    uid_t user;
    uint64_t cpu_ns; /* that its worker took */
};

/* Opens a file that may hold debug symbols, or returns -errno. `path` is as the target sees it. */
typedef int binary_open_fn(void *context, const char *path);

/*
 * Runs a worker on `fd`, which was mapped from `path`, in the turn of `order`'s user, and fills in
 * its `cpu_ns`. It blocks, and is safe on any thread.
 * Returns 0, -ENOEXEC if the file is not ELF for this machine, -ECHILD if the worker crashed or
 * ran past its limits, or another -errno.
 */
int binary_load(struct binary_order *order, int fd, const char *path, binary_open_fn *open_debug,
                void *context, struct binary **binary);
void binary_free(struct binary *binary);

/* Roughly the memory that it holds. */
size_t binary_cost(const struct binary *binary);

/*
 * For an executable mapping of `size` bytes from `file_offset`, the ELF address of its first byte.
 * Returns false if it maps no executable segment.
 */
bool binary_address_of(const struct binary *binary, uint64_t file_offset, uint64_t size,
                       uint64_t *address);

/* The mangled name of the function at an ELF address, or NULL. Valid until the next call. */
const char *binary_symbol(struct binary *binary, uint64_t address);

/* Native, but for Dart's compiled code and its regular expressions. `symbol` may be NULL. */
enum profile_tier binary_tier(const struct binary *binary, uint64_t address, const char *symbol);

/* The worker's main(). */
int worker_main(void);
