/* SPDX-License-Identifier: MIT */
#include "agents/libjitprof/registry.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agents/libjitprof/backoff.h"
#include "agents/libjitprof/memfd.h"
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

/* Maps the largest ring that the process's limits allow. */
static int map_ring(struct registry *registry, int fd) {
    uint64_t room = registry_room();
    int error = -EFBIG;

    for (uint64_t ring_size = REGISTRY_RING_MAX; ring_size >= RING_MIN; ring_size /= 2) {
        void *file;

        if (ring_size > room || (error = memfd_map(fd, REGISTRY_RING_OFFSET + ring_size, &file)))
            continue;
        registry->header = file;
        registry->ring = (uint8_t *)file + REGISTRY_RING_OFFSET;
        registry->ring_size = ring_size;
        break;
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
    int fd = memfd_open(REGISTRY_MEMFD_NAME);
    int error = fd < 0 ? fd : create(replaced, fd);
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
