#include "tests/unit/store/fixture.h"

#include <fcntl.h>
#include <ftw.h>
#include <glob.h>
#include <stdio.h>

#include "daemon/engine/job.h"
#include "lib/base/fd.h"
#include "lib/profile/reader.h"

#define FILL_NOISE 8000
#define FILL_BYTES (FILL_NOISE * 3 / 4) /* six bits to a letter */

struct store *store;
char *store_path;
const struct store_viewer admin = {.all_users = true, .kernel_names = true};

static sd_event *loop;
static int dir_fd;
static uint64_t store_size;
static uint64_t allocated;

void wait_for_jobs(void) {
    while (store_is_busy(store))
        g_assert_true(sd_event_run(loop, UINT64_MAX) >= 0);
}

void settle(uint64_t later) {
    do {
        wait_for_jobs();
        store_tick(store, clock_now() + later);
    } while (store_is_busy(store));
}

void reopen(uint64_t size) {
    if (store)
        wait_for_jobs();
    store_close(store);
    store_size = size;
    ck_assert_int_eq(store_open(dir_fd, size, &store), 0);
}

void fixture_set_up(void) {
    g_random_set_seed(1);
    store_path = g_dir_make_tmp("jitprof-store-XXXXXX", NULL);
    dir_fd = open(store_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (!loop)
        ck_assert(sd_event_new(&loop) >= 0 && job_start_pool(loop) >= 0);
    reopen(STORE_SIZE_MIN);
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *at) {
    return remove(path);
}

void fixture_tear_down(void) {
    wait_for_jobs();
    g_clear_pointer(&store, store_close);
    fd_close(&dir_fd);
    nftw(store_path, remove_one, 4, FTW_DEPTH | FTW_PHYS);
    g_free(store_path);
}

struct profile_rename put(struct put what, uint64_t *serial) {
    struct store_segment *segment = store_segment(store, what.owner, what.recorded);
    g_autofree char *noise = g_malloc0(what.noise + 1);

    g_assert_nonnull(segment);
    for (unsigned i = 0; i < what.noise; i++)
        noise[i] = (char)g_random_int_range('0', '0' + 64);

    struct profile_writer *writer = segment->writer;
    struct profile_process process = {
        .pid = what.pid, .comm = "", .exe = "", .cgroup = "", .runtime = "", .hint = ""};
    struct profile_thread thread = {
        profile_writer_process(writer, &process), 1, "", {what.recorded}, ""};
    struct profile_sample sample = {.count = 1, .thread = profile_writer_thread(writer, &thread)};
    uint32_t frames[] = {
        profile_writer_frame(writer, &(struct profile_owner){what.name, noise, 0, 0, "", ""},
                             &(struct profile_frame){.variant = ""}),
        profile_writer_frame(writer, &(struct profile_owner){"schedule", "", 0, 0, "", ""},
                             &(struct profile_frame){.variant = "", .tier = PROFILE_TIER_KERNEL}),
    };

    for (unsigned i = 0; i < MAX(what.n, 1); i++) {
        sample.time = clock_now() - (i ? g_random_int_range(0, 1 << 20) : 0);
        store_add_sample(segment, &sample, frames, G_N_ELEMENTS(frames));
    }
    if (serial)
        *serial = segment->serial;
    return (struct profile_rename){
        frames[0], 0, UINT64_MAX, {"late", "", 0, 0, "", ""}, {.variant = ""}};
}

void fill(struct put what, uint64_t bytes) {
    what.noise = FILL_NOISE;
    for (uint64_t done = 0; done < bytes; done += FILL_BYTES) {
        put(what, NULL);
        store_flush(store);
        assert_within(store_size);
    }
}

struct counter {
    const char *name;
    uint64_t n;
};

static void count_batch(void *context, const struct profile_batch *batch) {
    struct counter *counter = context;

    for (size_t i = 0; i < batch->n_samples; i++)
        for (uint32_t id = batch->samples[i].stack; id; id = batch->stacks[id].parent)
            if (g_str_equal(batch->owners[batch->frames[batch->stacks[id].frame].owner].name,
                            counter->name))
                counter->n += batch->samples[i].count;
}

uint64_t count(const struct store_viewer *viewer, const char *name) {
    const struct profile_selection all = {0};
    struct counter counter = {name};
    struct profile_visitor visitor = {.batch = count_batch, .context = &counter};

    store_flush(store);
    g_autoptr(GArray) serials = store_list(store, viewer, &all);
    for (guint i = 0; i < serials->len; i++) {
        struct profile_damage damage = {0};
        struct profile_file file;

        ck_assert_int_eq(
            store_open_segment(store, g_array_index(serials, uint64_t, i), viewer, &file), 0);
        ck_assert_int_eq(fcntl(file.fd, F_GETFL) & O_ACCMODE, O_RDONLY);
        ck_assert_int_eq(profile_read(file, &all, &visitor, &damage), 0);
        ck_assert_uint_eq(damage.damaged_bytes, 0);
        fd_close(&file.fd);
        fd_close(&file.kernel_fd);
    }
    return counter.n;
}

static int measure_one(const char *path, const struct stat *status, int type, struct FTW *at) {
    allocated += status->st_blocks * S_BLKSIZE;
    g_assert_cmpuint(status->st_mode & (S_IRWXG | S_IRWXO), ==, 0);
    return 0;
}

void assert_within(uint64_t size) {
    allocated = 0;
    nftw(store_path, measure_one, 4, FTW_PHYS);
    ck_assert_uint_le(allocated, size);
    ck_assert_uint_le(store_stats(store).bytes, size);
    if (!store_is_busy(store))
        ck_assert_uint_ge(store_stats(store).bytes, allocated);
}

char **files(const char *pattern) {
    g_autofree char *whole = g_build_filename(store_path, pattern, NULL);
    glob_t found;

    if (glob(whole, 0, NULL, &found) != 0)
        return g_new0(char *, 1);

    char **paths = g_strdupv(found.gl_pathv);
    globfree(&found);
    return paths;
}

unsigned n_files(const char *pattern) {
    g_auto(GStrv) paths = files(pattern);

    return g_strv_length(paths);
}
