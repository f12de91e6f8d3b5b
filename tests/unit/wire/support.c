#include "tests/unit/wire/support.h"

#include <stdlib.h>
#include <sys/resource.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "agents/libjitprof/layout.h"
#include "daemon/counts/scan.h"
#include "daemon/source/wire/wire.h"
#include "lib/base/fd.h"
#include "lib/control/session.h"

#define CHURN_SIZE_MAX 8

void model_unload(struct model *model, uint64_t address, uint64_t size) {
    for (uint64_t at = address; at < MIN(address + MAX(size, 1), MODEL_BYTES); at++)
        if (model->bytes[at].id)
            memset(&model->bytes[model->bytes[at].start], 0,
                   model->bytes[at].size * sizeof(*model->bytes));
}

void model_load(struct model *model, uint64_t address, uint64_t size, uint32_t id) {
    model_unload(model, address, size);
    for (uint64_t at = address; id && address + size <= MODEL_BYTES && at < address + size; at++)
        model->bytes[at] = (typeof(*model->bytes)){id, address, size};
}

static void model_move(struct model *model, uint64_t from, uint64_t to) {
    typeof(*model->bytes) region = model->bytes[from];

    if (!region.id || region.start != from)
        return;
    model_unload(model, from, 0);
    model_load(model, to, region.size, region.id);
}

void model_apply(struct model *model, const struct code_event *event) {
    if (event->kind == CODE_LOAD)
        model_load(model, event->address, event->size, event->code->owner.line);
    else if (event->kind == CODE_MOVE)
        model_move(model, event->from, event->address);
    else if (event->kind == CODE_UNLOAD)
        model_unload(model, event->address, event->size);
}

bool model_equal(const struct model *a, const struct model *b) {
    return memcmp(a, b, sizeof(*a)) == 0;
}

static char session_dir[] = "/tmp/jitprof-test-XXXXXX";
static struct sockaddr_un session_address = {.sun_family = AF_UNIX};
static int listener;

static void session_open(void) {
    ck_assert_ptr_nonnull(mkdtemp(session_dir));
    ck_assert_int_eq(setenv(SESSION_DIR_VARIABLE, session_dir, true), 0);

    g_autofree char *path = session_socket_path(NULL);
    g_strlcpy(session_address.sun_path, path, sizeof(session_address.sun_path));
    listener = socket(AF_UNIX, SOCK_STREAM, 0);
    ck_assert_int_eq(bind(listener, (void *)&session_address, sizeof(session_address)), 0);
    ck_assert_int_eq(listen(listener, 4), 0);
}

static void session_close(void) {
    unlink(session_address.sun_path);
    rmdir(session_dir);
}

void session_add_fixture(TCase *tests) {
    tcase_add_checked_fixture(tests, session_open, session_close);
}

int session_accept_registry(void) {
    auto_close int connection = accept(listener, NULL, NULL);
    struct fd_parcel parcel;
    char record[64];
    const char *problem;
    bool registry = false;

    ssize_t size = fd_receive(connection, record, sizeof(record), &parcel);
    ck_assert_int_gt(size, 0);
    ck_assert_int_eq(wire_decode(record, size, 0, NULL, &registry, &problem), size);
    ck_assert(registry && (registry_recognise(parcel.fds[0]) || scan_recognise(parcel.fds[0])));
    return parcel.fds[0];
}

void limit_ring(uint64_t ring_size) {
    struct rlimit limit;

    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = ring_size ? REGISTRY_RING_OFFSET + ring_size : limit.rlim_max;
    setrlimit(RLIMIT_FSIZE, &limit);
}

int session_start_registry(uint64_t ring_size) {
    limit_ring(ring_size);
    int error = jitprof_unload((void *)MODEL_BYTES, 0);
    limit_ring(0);
    ck_assert_int_eq(error, 0);
    return session_accept_registry();
}

struct jitprof_code code_at(uint64_t address, uint64_t size, uint32_t id) {
    static const char name[] = "names of many lengths make entries of many sizes";

    return (struct jitprof_code){.struct_size = sizeof(struct jitprof_code),
                                 .address = (void *)address,
                                 .size = size,
                                 .owner = {.name = name + id % sizeof(name), .line = id}};
}

int announce_at(uint64_t address, uint64_t size, uint32_t id) {
    struct jitprof_code code = code_at(address, size, id);

    return jitprof_load(&code);
}

static uint32_t churn_address(struct churn *churn) {
    return churn->from + rand_r(&churn->seed) % (churn->size - CHURN_SIZE_MAX);
}

static int churn_once(struct churn *churn) {
    uint32_t address = churn_address(churn);
    uint32_t size = rand_r(&churn->seed) % CHURN_SIZE_MAX;
    int choice = rand_r(&churn->seed) % 8;
    typeof(*churn->model->bytes) there = churn->model->bytes[address];

    if (choice == 0) {
        model_unload(churn->model, address, size);
        return churn->dry ? 0 : jitprof_unload((void *)(uintptr_t)address, size);
    }
    if (choice == 1 && there.id) {
        uintptr_t to = churn_address(churn);

        model_move(churn->model, there.start, to);
        return churn->dry ? 0
                          : jitprof_move((void *)(uintptr_t)there.start, (void *)to, there.size);
    }
    model_load(churn->model, address, size + 1, ++churn->last_id);
    return churn->dry ? 0 : announce_at(address, size + 1, churn->last_id);
}

void churn_run(struct churn *churn, unsigned calls) {
    while (calls--)
        churn->failures += churn_once(churn) != 0;
}

struct follower *follower_new(int fd, uint64_t forked) {
    struct follower *follower = g_new0(struct follower, 1);

    follower->source = registry_source_new(dup(fd), forked);
    follower->events = code_events_new();
    return follower;
}

void follower_free(struct follower *follower) {
    follower->source->free(follower->source);
    g_array_unref(follower->events);
    g_free(follower);
}

void follower_read(struct follower *follower) {
    struct source_batch batch = {.events = g_array_set_size(follower->events, 0)};

    do {
        guint before = batch.events->len;

        ck_assert_int_eq(follower->source->read(follower->source, &batch), 0);
        ck_assert_uint_le(batch.events->len - before, SOURCE_BATCH_MAX + 1);
    } while (batch.more);
    ck_assert_uint_eq(batch.malformed, 0);
    follower->missed += batch.missed;
    for (size_t i = 0; i < batch.events->len; i++)
        model_apply(&follower->model, &g_array_index(batch.events, struct code_event, i));
}

void assert_newcomer_learns(int fd, const struct model *model) {
    g_autoptr(Follower) newcomer = follower_new(fd, 0);

    follower_read(newcomer);
    ck_assert(model_equal(&newcomer->model, model));
}

void assert_child_succeeds(pid_t child) {
    int status;

    ck_assert_int_eq(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), child);
    ck_assert_int_eq(status, 0);
}
