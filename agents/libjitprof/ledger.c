/* SPDX-License-Identifier: MIT */
#include "agents/libjitprof/ledger.h"

#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "agents/libjitprof/arch/arch.h"
#include "agents/libjitprof/backoff.h"
#include "agents/libjitprof/memfd.h"
#include "agents/libjitprof/offer.h"

#define SIZE_MIN (UINT64_C(256) << 10)

struct private_pages {
    union {
        atomic_bool ours; /* the kernel clears it in a forked child */
        char page[ARCH_PAGE_BYTES];
    } wiped;
    struct ledger ledger;
};

static struct private_pages *_Atomic current;
static struct backoff backoff;

static void start_ledger(struct ledger *ledger, struct ledger_header *header, uint64_t size) {
    uint32_t units = (uint32_t)(size / LEDGER_UNIT);

    *ledger =
        (struct ledger){header, size, .tallies = {LEDGER_FIRST_TALLY, units / LEDGER_TALLY_SHARE},
                        .descriptions = {units / LEDGER_TALLY_SHARE, units}};
    header->created = clock_now();
    header->guarded = prctl(PR_GET_DUMPABLE) != 1;
    prctl(PR_GET_NAME, header->comm);
}

static int map_file(struct ledger *ledger, int fd, uint64_t size) {
    void *file;
    int error = memfd_map(fd, size, &file);

    if (!error)
        start_ledger(ledger, file, size);
    return error;
}

static void publish(struct ledger *ledger, int fd) {
    shared_store(&ledger->header->magic, LEDGER_MAGIC);
    /* The kernel tells a running daemon of executable mappings, even from inside a container. */
    void *beacon = mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
    if (beacon != MAP_FAILED)
        madvise(beacon, 1, MADV_DONTFORK);
    offer_registry(fd);
}

/* Threads that start together each make one, so that none waits, and all but one throw it away. */
static int create_in(struct private_pages *pages, int fd) {
    struct private_pages *none = NULL;
    int error = -EFBIG;

    if (madvise(&pages->wiped, sizeof(pages->wiped), MADV_WIPEONFORK) < 0)
        return -errno;
    for (uint64_t size = LEDGER_SIZE_MAX; error && size >= SIZE_MIN; size /= 2)
        error = map_file(&pages->ledger, fd, size);
    if (error)
        return error;
    pages->wiped.ours = true;
    if (atomic_compare_exchange_strong(&current, &none, pages))
        publish(&pages->ledger, fd);
    else
        munmap(pages->ledger.header, pages->ledger.size);
    return 0;
}

static int create_ledger(void) {
    struct private_pages *pages =
        mmap(NULL, sizeof(*pages), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (pages == MAP_FAILED)
        return -errno;

    int fd = memfd_open(LEDGER_MEMFD_NAME);
    int error = fd < 0 ? fd : create_in(pages, fd);
    if (fd >= 0)
        close(fd);
    if (current != pages)
        munmap(pages, sizeof(*pages));
    return error;
}

static uint32_t copy_description(struct ledger *to, const struct ledger *from, uint32_t unit) {
    const struct ledger_description *description = ledger_at(from, unit);
    size_t size = sizeof(*description) + description->size;
    uint32_t copy = ledger_take(to, &to->descriptions, size);

    if (copy)
        memcpy(ledger_at(to, copy), description, size);
    return copy;
}

/* The parent goes on meanwhile. Serials tell what it has done since the fork. */
static void copy_tallies(struct ledger *to, const struct ledger *from) {
    uint32_t next = LEDGER_FIRST_TALLY;

    for (const struct ledger_tally *tally; (tally = ledger_next_tally(from, &next));) {
        struct ledger_tally copy = *tally;

        if (!copy.serial || copy.serial > from->serial ||
            (copy.freed_serial && copy.freed_serial <= from->serial))
            continue;
        copy.born = to->header->created;
        copy.zeroed = copy.freed = copy.freed_serial = 0;
        copy.inherited = true;
        if (copy.description)
            copy.description = copy_description(to, from, copy.description);
        *(struct ledger_tally *)ledger_at(to, next - (1U << copy.cell.order)) = copy;
    }
    to->serial = from->serial;
    to->header->tallies_end = from->tallies.end;
    to->tallies.end = to->header->tallies_end;
}

static int replace_file(struct ledger *ledger, int fd) {
    struct ledger_header *home = ledger->header;
    struct ledger fresh = *ledger;
    int error = map_file(&fresh, fd, ledger->size);

    if (error)
        return error;
    copy_tallies(&fresh, ledger);
    if (mremap(fresh.header, fresh.size, fresh.size, MREMAP_MAYMOVE | MREMAP_FIXED, home) != home) {
        munmap(fresh.header, fresh.size);
        return -ENOMEM;
    }
    *ledger = fresh;
    ledger->header = home;
    publish(ledger, fd);
    return 0;
}

/* Generated code has the counters' addresses, so a child's own take the same place. */
static void leave_parent(void *unused) {
    struct private_pages *pages = current;

    if (atomic_exchange(&pages->wiped.ours, true))
        return;

    struct ledger *ledger = &pages->ledger;
    int fd = ledger->error ?: memfd_open(LEDGER_MEMFD_NAME);
    ledger->error = fd < 0 ? fd : replace_file(ledger, fd);
    if (fd >= 0)
        close(fd);
    if (ledger->error)
        (void)mmap(ledger->header, ledger->size / LEDGER_TALLY_SHARE, PROT_READ | PROT_WRITE,
                   MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
}

struct ledger *ledger_get(bool create, int *error) {
    *error = -EINVAL;
    if (!current && create && !(*error = backoff_error(&backoff)) && (*error = create_ledger()))
        backoff_start(&backoff, *error);
    if (!current)
        return NULL;
    /* _Fork() and clone() run no handler. */
    if (!current->wiped.ours)
        leave_parent(NULL);
    *error = current->ledger.error;
    return *error ? NULL : &current->ledger;
}

static void on_fork_in_child(void) {
    if (current)
        registry_undisturbed(leave_parent, NULL);
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, on_fork_in_child);
}
