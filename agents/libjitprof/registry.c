/* SPDX-License-Identifier: MIT */
#include "agents/libjitprof/registry.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agents/libjitprof/backoff.h"
#include "agents/libjitprof/offer.h"
#include "lib/base/clock.h"

#define RING_MIN (8 * (uint64_t)getpagesize())
#define CHUNKS_MIN 16
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)

#define ADDRESS_SPACE_SHARE 16

/* In a forked child this is an ancestor's until the child's first call. */
static struct registry *_Atomic current;

static struct backoff backoff;

/* The flag has a page to itself because an interrupted call still needs the rest after a fork. */
struct private_pages {
    union {
        atomic_bool ours;
        char page[REGISTRY_RING_OFFSET];
    } wiped;
    struct registry registry;
};

void registry_undisturbed(void (*work)(void *), void *argument) {
    int saved_errno = errno;
    sigset_t all, saved_mask;
    int saved_cancel;

    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &saved_mask);
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &saved_cancel);
    work(argument);
    pthread_setcancelstate(saved_cancel, NULL);
    pthread_sigmask(SIG_SETMASK, &saved_mask, NULL);
    errno = saved_errno;
}

uint64_t registry_room(void) {
    struct rlimit limit;

    return getrlimit(RLIMIT_AS, &limit) < 0 ? UINT64_MAX : limit.rlim_cur / ADDRESS_SPACE_SHARE;
}

/* Maps the largest ring that the process's limits allow. Passing RLIMIT_FSIZE would be fatal. */
static int map_ring(struct registry *registry, int fd) {
    uint64_t room = registry_room();
    struct rlimit limit;
    int error = -EFBIG;

    if (getrlimit(RLIMIT_FSIZE, &limit) < 0)
        return -errno;
    for (uint64_t ring_size = REGISTRY_RING_MAX; ring_size >= RING_MIN; ring_size /= 2) {
        size_t size = REGISTRY_RING_OFFSET + ring_size;

        if (size > limit.rlim_cur || ring_size > room)
            continue;
        /* Inaccessible at first, or a host that called mlockall() would fault all of it in. */
        uint8_t *file = mmap(NULL, size, PROT_NONE, MAP_SHARED, fd, 0);
        if (file == MAP_FAILED) {
            error = -errno;
            continue;
        }
        registry->header = (struct registry_header *)file;
        registry->ring = file + REGISTRY_RING_OFFSET;
        registry->ring_size = ring_size;
        munlock(file, size);
        madvise(file, size, MADV_DONTDUMP);
        if (ftruncate(fd, (off_t)size) < 0 ||
            fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) < 0 ||
            mprotect(file, size, PROT_READ | PROT_WRITE) < 0)
            return -errno;
        return 0;
    }
    return error;
}

static int prepare(struct private_pages *pages, int fd) {
    struct registry *registry = &pages->registry;

    if (madvise(&pages->wiped, sizeof(pages->wiped), MADV_WIPEONFORK) < 0)
        return -errno;
    int error = map_ring(registry, fd);
    if (error)
        return error;

    uint64_t now = clock_now();
    uint64_t chunk_size = registry->ring_size / CHUNKS_MIN;

    registry->chunk_bits =
        __builtin_ctzll(chunk_size < REGISTRY_CHUNK_MAX ? chunk_size : REGISTRY_CHUNK_MAX);
    registry->salt = (now ^ (uintptr_t)pages) * GOLDEN_RATIO;
    registry->ours = &pages->wiped.ours;
    pages->wiped.ours = true;
    *registry->header = (struct registry_header){
        .created = now, .ring_size = registry->ring_size, .salt = registry->salt};
    return 0;
}

static void publish(struct registry *registry, int fd) {
    shared_store(&registry->header->magic, REGISTRY_MAGIC);
    /* The kernel tells a running daemon of executable mappings, even from inside a container. */
    (void)mmap(NULL, REGISTRY_RING_OFFSET, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
    offer_registry(fd);
}

/* Threads that start together each make one, so that none waits, and all but one throw it away. */
static int create(struct registry *replaced, int fd) {
    struct private_pages *pages =
        mmap(NULL, sizeof(*pages), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return -errno;

    struct registry *registry = &pages->registry;
    int error = prepare(pages, fd);
    if (!error && atomic_compare_exchange_strong(&current, &replaced, registry)) {
        publish(registry, fd);
        return 0;
    }
    if (registry->header)
        munmap(registry->header, REGISTRY_RING_OFFSET + registry->ring_size);
    munmap(pages, sizeof(*pages));
    return error;
}

static bool is_ours(const struct registry *registry) {
    return registry && *registry->ours;
}

/* The descriptor is not kept, so a host may close every one that it does not know. */
static void create_if_missing(void *unused) {
    struct registry *replaced = current;

    if (is_ours(replaced))
        return;
    int fd = memfd_create(REGISTRY_MEMFD_NAME, MFD_CLOEXEC | MFD_ALLOW_SEALING);
    int error = fd < 0 ? -errno : create(replaced, fd);
    if (fd >= 0)
        close(fd);
    if (error)
        backoff_start(&backoff, error);
}

struct registry *registry_get(int *error) {
    for (;;) {
        struct registry *registry = current;

        if (is_ours(registry))
            return registry;
        *error = backoff_error(&backoff);
        if (*error)
            return NULL;
        registry_undisturbed(create_if_missing, NULL);
    }
}

/*
 * A signal handler may fork in the middle of a call. The child's half of that call must not reach
 * the parent's ring, so it gets scratch memory to finish in, and then starts again.
 */
static void cover_ring_in_child(void) {
    struct registry *registry = current;
    int saved_errno = errno;

    for (size_t i = 0; registry && i < REGISTRY_CHUNKS_MAX; i++) {
        if (!registry->writers[i])
            continue;
        (void)mmap(registry->header, REGISTRY_RING_OFFSET + registry->ring_size,
                   PROT_READ | PROT_WRITE, MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
                   -1, 0);
        break;
    }
    errno = saved_errno;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, cover_ring_in_child);
}
