#include "daemon/process/module.h"

#include <elf.h>
#include <inttypes.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "daemon/engine/counters.h"
#include "daemon/engine/job.h"
#include "lib/base/clock.h"
#include "lib/base/fd.h"
#include "lib/base/order.h"

/* Past the budget, idle modules go. Those in use stay: loading them over and over costs more. */
#define MODULES_BUDGET (16U << 20)
#define MODULE_OVERHEAD 4096
#define MODULE_IDLE_NS (60 * NS_PER_S)
/* For another user's load, which that user can stall. */
#define MODULE_PATIENCE_NS NS_PER_S

static struct {
    GHashTable *by_key;
    size_t cost;
    size_t arena_shortfall;
    GHashTable *past_share; /* the users who lacked room in it, or NULL if none has */
    size_t n_failed;
    uint32_t last_id;
} modules;

struct load {
    struct module *module;
    int fd;
    char *path;
    struct request debug;
    struct binary_order order;
    bool has_debug_file;
    struct binary *binary;
};

static size_t cost_of(const struct module *module) {
    return MODULE_OVERHEAD + (module->binary ? binary_cost(module->binary) : 0);
}

static void clear_module(void *data) {
    struct module *module = data;

    g_clear_pointer(&module->binary, binary_free);
    g_clear_pointer(&module->build_id, g_free);
    g_clear_pointer(&module->key, g_free);
    arena_release(&module->table);
    quota_refund(&module->charge);
}

void module_unref(struct module *module) {
    if (module)
        g_rc_box_release_full(module, clear_module);
}

static int open_debug_file(void *context, const char *path) {
    struct load *load = context;
    int fd = request_call(&load->debug, path, -1);

    load->has_debug_file |= fd >= 0;
    return fd;
}

static void run_load(void *data) {
    struct load *load = data;

    binary_load(&load->order, load->fd, load->path, open_debug_file, load, &load->binary);
    fd_close(&load->fd);
}

/* Root pays nothing: its binaries are everyone's. */
static void pay_for(struct load *load) {
    struct module *module = load->module;

    if (module->loader == 0)
        return;
    quota_spend(module->loader, PACE_WORKER_MS, load->order.cpu_ns / NS_PER_MS, clock_now());
    if (load->binary && !quota_set(&module->charge, module->loader, QUOTA_BINARY_BYTES,
                                   binary_cost(load->binary))) {
        counters.events[EVENT_BINARIES_OVER_LIMIT]++;
        g_clear_pointer(&load->binary, binary_free);
    }
}

static void finish_load(void *data) {
    g_autofree struct load *load = data;
    struct module *module = load->module;
    GString *build_id = g_string_new(NULL);

    pay_for(load);
    module->has_debug_file = load->has_debug_file;
    for (size_t i = 0; load->binary && i < load->binary->build_id_size; i++)
        g_string_append_printf(build_id, "%02x", load->binary->build_id[i]);
    module->build_id = g_string_free(build_id, FALSE);
    module->binary = load->binary;
    module->state = module->binary ? MODULE_READY : MODULE_FAILED;
    module->used = clock_now();
    modules.cost += cost_of(module);
    modules.n_failed += !module->binary;
    counters.events[module->binary ? EVENT_BINARIES_LOADED : EVENT_BINARIES_UNREADABLE]++;
    g_free(load->path);
}

static struct module *find(const char *key) {
    if (!modules.by_key)
        modules.by_key = g_hash_table_new(g_str_hash, g_str_equal);

    struct module *module = g_hash_table_lookup(modules.by_key, key);
    return module ? g_rc_box_acquire(module) : NULL;
}

static struct module *start_load(const char *key, int fd, const char *path, struct request debug) {
    struct module *module = g_rc_box_new0(struct module);
    struct load *load = g_new(struct load, 1);

    *module = (struct module){MODULE_LOADING, ++modules.last_id, .key = g_strdup(key),
                              .loader = quota_payer(debug.target.uid), .started = clock_now()};
    g_hash_table_insert(modules.by_key, module->key, module);
    *load = (struct load){module, fd, g_strdup(path), debug, {module->loader}};
    job_submit_for(debug.target.uid, run_load, finish_load, load);
    return g_rc_box_acquire(module);
}

bool module_serves(const struct module *module, uid_t user) {
    if (module->loader == 0 || module->loader == user)
        return true;
    if (module->state == MODULE_LOADING)
        return clock_now() < module->started + MODULE_PATIENCE_NS;
    return module->state == MODULE_READY && !module->has_debug_file;
}

struct module *module_get(int fd, const struct stat *file, const char *path,
                          const struct target *target) {
    g_autofree char *key =
        g_strdup_printf("%jx %jx %jx %" PRIx64, (uintmax_t)file->st_dev, (uintmax_t)file->st_ino,
                        (uintmax_t)file->st_size, clock_from_timespec(file->st_ctim));
    uid_t user = quota_payer(target->uid);
    g_autofree char *own_key = g_strdup_printf("%s %u", key, user);
    struct module *module = find(own_key) ?: find(key);
    bool is_taken = module;

    if (module && !module_serves(module, user))
        g_clear_pointer(&module, module_unref);
    if (!module && quota_may_spend(user, PACE_WORKER_MS, clock_now()))
        return start_load(is_taken ? own_key : key, fd, path,
                          (struct request){REQUEST_DEBUG_FILE, *target, file->st_uid});
    counters.events[EVENT_BINARIES_OVER_LIMIT] += !module;
    job_close(target->uid, &fd);
    return module;
}

/* Every 64-bit process has the same one as we do. Its section headers come last. */
struct module *module_get_vdso(void) {
    struct module *module = find(MODULE_VDSO);
    if (module)
        return module;

    const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR);
    int fd = memfd_create("vdso", MFD_CLOEXEC);
    if (image)
        fd_write_all(fd, image, image->e_shoff + (size_t)image->e_shnum * image->e_shentsize);
    return start_load(MODULE_VDSO, fd, MODULE_VDSO, (struct request){REQUEST_DEBUG_FILE});
}

uint32_t module_publish(struct module *module, uid_t uid) {
    size_t size;
    const void *table = g_bytes_get_data(module->binary->unwind, &size);

    if (module->table.size)
        return module->table.offset;
    module->table_payer = quota_payer(uid);
    module->table = arena_put(uid, table, size);
    counters.events[EVENT_TABLES_NOT_IN_KERNEL] += !module->table.size;
    if (!module->table.size && arena_is_past_share(uid, size)) {
        modules.past_share = modules.past_share ?: g_hash_table_new(NULL, NULL);
        g_hash_table_add(modules.past_share, GUINT_TO_POINTER(module->table_payer));
    } else if (!module->table.size) {
        modules.arena_shortfall = MAX(modules.arena_shortfall, size);
    }
    return module->table.offset;
}

static int by_use(const void *left, const void *right) {
    const struct module *a = left;
    const struct module *b = right;

    return ascending(a->used, b->used);
}

static void evict(struct module *module) {
    modules.cost -= cost_of(module);
    modules.n_failed -= module->state == MODULE_FAILED;
    g_hash_table_remove(modules.by_key, module->key);
    clear_module(module);
    module->state = MODULE_EVICTED;
    module_unref(module);
}

bool module_make_room(uint64_t now) {
    size_t shortfall = modules.arena_shortfall;
    g_autoptr(GHashTable) past_share = g_steal_pointer(&modules.past_share);
    /* Well under the budget, so that this is rare. */
    size_t goal = modules.cost > MODULES_BUDGET ? MODULES_BUDGET * 3 / 4 : SIZE_MAX;
    bool dropped = false;

    if (goal == SIZE_MAX && !shortfall && !past_share && !modules.n_failed)
        return false;
    modules.arena_shortfall = 0;

    g_autoptr(GList) oldest = g_list_sort(g_hash_table_get_values(modules.by_key), by_use);
    for (GList *link = oldest; link; link = link->next) {
        struct module *module = link->data;
        bool crowds =
            shortfall || (past_share &&
                          g_hash_table_contains(past_share, GUINT_TO_POINTER(module->table_payer)));
        /* A load may have failed for a passing cause, and gets another try. */
        bool unwanted =
            module->state == MODULE_FAILED || modules.cost > goal || (crowds && module->table.size);

        if (!unwanted || module->state == MODULE_LOADING || module->used + MODULE_IDLE_NS > now)
            continue;
        shortfall -= MIN(shortfall, module->table.size);
        evict(module);
        dropped = true;
    }
    return dropped;
}
