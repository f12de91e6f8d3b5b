#include "tests/unit/lib/script.h"

#include <check.h>
#include <inttypes.h>
#include <sys/mman.h>
#include <unistd.h>

#include "lib/base/fd.h"

#define N_FRAMES 60
#define DEPTH_MAX 12

/* Threads and frames are known by a number, from which all of their members follow. */
struct scripted_sample {
    struct profile_sample sample;
    unsigned thread, depth;
    unsigned frames[DEPTH_MAX];
};

struct scripted_rename {
    unsigned frame, as;
    uint64_t since, until;
};

static const char *word(const char *stem, unsigned number) {
    g_autofree char *text = g_strdup_printf("%s%u\xff\n", stem, number);

    return number % 7 == 6 ? "" : g_intern_string(text);
}

static struct profile_process process_of(unsigned thread) {
    unsigned n = thread / 2;

    return (struct profile_process){.boot_id = {1, [15] = 0xf0 + n},
                                    .pid = SCRIPT_PID + n,
                                    .start_ns = UINT64_MAX - n,
                                    .exec_count = n,
                                    .uid = UINT32_MAX - n,
                                    .comm = word("comm", n),
                                    .exe = word("/bin/exe", n),
                                    .cgroup = word("/cgroup", n),
                                    .runtime = word("runtime", n),
                                    .hint = word("hint", n + 5),
                                    .root = UINT32_MAX - 2 * n,
                                    .image_ns = 77 * n,
                                    .host = word("host", n + 3)};
}

static struct profile_thread thread_of(unsigned n) {
    return (struct profile_thread){.tid = 1000 - n,
                                   .name = word("thread", n),
                                   .recordings = {n % 2, 0, n, UINT64_MAX},
                                   .labels = word("k=", n + 3)};
}

static bool is_kernel(unsigned frame) {
    return frame < N_FRAMES && frame % 5 == 0;
}

static struct profile_owner owner_of(unsigned frame) {
    unsigned n = frame / 2;

    return (struct profile_owner){word(is_kernel(frame) ? "secret" : "name", n),
                                  word("script", n % 3),
                                  n,
                                  n * 3,
                                  word("module", n % 4),
                                  word("build", n % 4)};
}

static struct profile_frame frame_of(unsigned n) {
    return (struct profile_frame){.line = n % 9,
                                  .column = n % 11,
                                  .address = is_kernel(n) ? 0 : UINT64_C(0x123456789abcdef1) * n,
                                  .version = is_kernel(n) || n % 3 == 0 ? 0 : UINT64_MAX - n / 4,
                                  .offset = is_kernel(n) || n % 3 == 0 ? 0 : UINT32_MAX - n,
                                  .variant = word("variant", n % 7),
                                  .tier =
                                      is_kernel(n) ? PROFILE_TIER_KERNEL : n % PROFILE_TIER_KERNEL,
                                  .walker = n % PROFILE_WALKER_COUNT,
                                  .unnamed = n % PROFILE_UNNAMED_COUNT,
                                  .osr = n % 2};
}

static uint32_t define_frame(struct script *script, unsigned n) {
    struct profile_owner owner = owner_of(n);
    struct profile_frame frame = frame_of(n);

    return profile_writer_frame(script->writer, &owner, &frame);
}

int script_file(const void *data, size_t size) {
    int fd = memfd_create("profile", MFD_CLOEXEC);

    ck_assert_int_eq(fd_write_all(fd, data, size), 0);
    return fd;
}

GByteArray *script_bytes(int fd) {
    GByteArray *bytes = g_byte_array_set_size(g_byte_array_new(), lseek(fd, 0, SEEK_END));

    ck_assert_int_eq(fd_read_at(fd, bytes->data, bytes->len, 0), bytes->len);
    return bytes;
}

struct script *script_new(uint32_t seed, bool with_side_file) {
    struct script *script = g_new0(struct script, 1);

    script->random = g_rand_new_with_seed(seed);
    script->file.fd = script_file(NULL, 0);
    script->file.kernel_fd = with_side_file ? script_file(NULL, 0) : -1;
    script->writer = profile_writer_new(script->file);
    script->samples = g_array_new(FALSE, FALSE, sizeof(struct scripted_sample));
    script->renames = g_array_new(FALSE, FALSE, sizeof(struct scripted_rename));
    script->time = 1000000;
    profile_writer_set_wall_offset(script->writer, SCRIPT_WALL_OFFSET);
    return script;
}

void script_free(struct script *script) {
    profile_writer_free(script->writer);
    fd_close(&script->file.fd);
    fd_close(&script->file.kernel_fd);
    g_array_unref(script->samples);
    g_array_unref(script->renames);
    g_rand_free(script->random);
    g_free(script);
}

static unsigned below(struct script *script, unsigned limit) {
    return g_rand_int_range(script->random, 0, (int)limit);
}

static const struct scripted_sample *any_sample(struct script *script) {
    return &g_array_index(script->samples, struct scripted_sample,
                          below(script, script->samples->len));
}

static void add_sample(struct script *script) {
    struct scripted_sample made = script->samples->len ? *any_sample(script) : (typeof(made)){0};
    uint32_t frames[DEPTH_MAX];

    /* Part of an earlier stack, and then something else. */
    unsigned kept = below(script, made.depth + 1);
    made.depth = kept + below(script, DEPTH_MAX - kept + 1);
    for (unsigned i = 0; i < made.depth; i++) {
        if (i >= kept)
            made.frames[i] = below(script, 3) ? below(script, N_FRAMES) : 5 * below(script, 3);
        frames[i] = define_frame(script, made.frames[i]);
    }

    made.thread = below(script, SCRIPT_THREADS);
    struct profile_process process = process_of(made.thread);
    struct profile_thread thread = thread_of(made.thread);
    thread.process = profile_writer_process(script->writer, &process);
    script->time += below(script, 2000);
    made.sample = (struct profile_sample){.time = script->time - below(script, 5000),
                                          .weight = 1000 + below(script, 3),
                                          .count = below(script, 50) ? 1 : 77,
                                          .thread = profile_writer_thread(script->writer, &thread),
                                          .end = below(script, PROFILE_END_COUNT)};
    profile_writer_sample(script->writer, &made.sample, frames, made.depth);
    g_array_append_val(script->samples, made);
}

void script_add_samples(struct script *script, unsigned n) {
    while (n--)
        add_sample(script);
}

void script_add_renames(struct script *script, struct profile_writer *writer, unsigned n) {
    while (n--) {
        uint64_t one = any_sample(script)->sample.time + below(script, 3) - 1;
        uint64_t other = any_sample(script)->sample.time + below(script, 3) - 1;
        struct scripted_rename made = {.frame = 5 * below(script, 3) + 1,
                                       .as = N_FRAMES + script->renames->len,
                                       .since = below(script, 20) ? MIN(one, other) : 0,
                                       .until = below(script, 20) ? MAX(one, other) : UINT64_MAX};

        profile_writer_rename(
            writer, &(struct profile_rename){define_frame(script, made.frame), made.since,
                                             made.until, owner_of(made.as), frame_of(made.as)});
        g_array_append_val(script->renames, made);
    }
}

static void describe_sample(GString *out, const struct profile_sample *sample,
                            const struct profile_process *process,
                            const struct profile_thread *thread) {
    g_string_append_printf(out, "%" PRIu64 " %" PRIu64 " %u %u", sample->time, sample->weight,
                           sample->count, sample->end);
    g_string_append_printf(out, " %u %u %u %" PRIu64 " %u %u %s %s %s %s %s", process->boot_id[0],
                           process->boot_id[15], process->pid, process->start_ns,
                           process->exec_count, process->uid, process->comm, process->exe,
                           process->cgroup, process->runtime, process->hint);
    g_string_append_printf(out, " %u %" PRIu64 " %s", process->root, process->image_ns,
                           process->host);
    g_string_append_printf(out, " %u %s", thread->tid, thread->name);
    for (size_t i = 0; i < PROFILE_RECORDINGS_MAX; i++)
        g_string_append_printf(out, " %" PRIu64, thread->recordings[i]);
    g_string_append(out, thread->labels);
}

static void describe_frame(GString *out, const struct profile_owner *owner,
                           const struct profile_frame *frame) {
    g_string_append_printf(out, ";%s %s %u %u %s %s %u %u %" PRIx64 " %s %u %u %u %u", owner->name,
                           owner->script, owner->line, owner->column, owner->module,
                           owner->build_id, frame->line, frame->column, frame->address,
                           frame->variant, frame->tier, frame->walker, frame->unnamed, frame->osr);
    if (frame->version)
        g_string_append_printf(out, " %" PRIx64 "+%u", frame->version, frame->offset);
}

static void expect_frame(const struct script *script, unsigned n, uint64_t time, GString *out) {
    unsigned as = n;

    for (guint i = 0; i < script->renames->len; i++) {
        struct scripted_rename rename = g_array_index(script->renames, struct scripted_rename, i);

        if (rename.frame == n && rename.since <= time && time <= rename.until)
            as = rename.as;
    }

    struct profile_owner owner = owner_of(as);
    struct profile_frame frame = frame_of(as);
    frame.address = frame_of(n).address;
    frame.walker = frame_of(n).walker;
    describe_frame(out, &owner, &frame);
}

char *script_expect(const struct script *script, uint32_t pid, struct profile_span span,
                    bool with_kernel_names) {
    const struct profile_owner hidden_owner = {"[kernel]", "", 0, 0, "[kernel]", ""};
    const struct profile_frame hidden = {
        .variant = "", .tier = PROFILE_TIER_KERNEL, .walker = PROFILE_WALKER_KERNEL};
    GString *out = g_string_new(NULL);

    for (guint i = 0; i < script->samples->len; i++) {
        struct scripted_sample made = g_array_index(script->samples, struct scripted_sample, i);
        struct profile_process process = process_of(made.thread);
        struct profile_thread thread = thread_of(made.thread);
        uint64_t time = made.sample.time;

        made.sample.time += SCRIPT_WALL_OFFSET;
        if ((pid && pid != process.pid) || made.sample.time < span.first ||
            made.sample.time > span.last)
            continue;
        describe_sample(out, &made.sample, &process, &thread);
        for (unsigned depth = made.depth; depth--;)
            if (with_kernel_names || !is_kernel(made.frames[depth]))
                expect_frame(script, made.frames[depth], time, out);
            else if (!depth || !is_kernel(made.frames[depth - 1]))
                describe_frame(out, &hidden_owner, &hidden);
        g_string_append_c(out, '\n');
    }
    return g_string_free(out, FALSE);
}

/* Check's own assertions write to a pipe each time that they pass, which is too slow here. */
static void check_ranges(const struct profile_batch *batch) {
    g_assert_true(batch->new_stacks || !batch->new_names);
    for (uint32_t i = 1; i < batch->n_threads; i++)
        g_assert_true(batch->threads[i].process && batch->threads[i].process < batch->n_processes);
    for (uint32_t i = 1; i < batch->n_frames; i++) {
        const struct profile_frame *frame = &batch->frames[i];

        g_assert_true(frame->owner && frame->owner < batch->n_owners &&
                      frame->process < batch->n_processes && frame->tier < PROFILE_TIER_COUNT &&
                      frame->walker < PROFILE_WALKER_COUNT &&
                      frame->unnamed < PROFILE_UNNAMED_COUNT);
    }
    for (uint32_t i = 1; i < batch->n_stacks; i++)
        g_assert_true(batch->stacks[i].parent < i && batch->stacks[i].frame &&
                      batch->stacks[i].frame < batch->n_frames);
    for (size_t i = 0; i < batch->n_samples; i++) {
        const struct profile_sample *sample = &batch->samples[i];

        g_assert_true(sample->thread && sample->thread < batch->n_threads && sample->count &&
                      sample->stack < batch->n_stacks && sample->end < PROFILE_END_COUNT);
    }
}

static void describe_batch(void *out, const struct profile_batch *batch) {
    check_ranges(batch);
    for (size_t i = 0; i < batch->n_samples; i++) {
        const struct profile_sample *sample = &batch->samples[i];
        const struct profile_thread *thread = &batch->threads[sample->thread];

        describe_sample(out, sample, &batch->processes[thread->process], thread);
        for (uint32_t id = sample->stack; id; id = batch->stacks[id].parent) {
            const struct profile_frame *frame = &batch->frames[batch->stacks[id].frame];

            describe_frame(out, &batch->owners[frame->owner], frame);
        }
        g_string_append_c(out, '\n');
    }
}

static void describe_note(void *out, const char *json) {
    g_string_append_printf(out, "note %s\n", json);
}

char *script_read(struct profile_file file, const struct profile_selection *selection,
                  struct profile_damage *damage) {
    GString *out = g_string_new(NULL);
    struct profile_visitor visitor = {describe_batch, describe_note, out};
    struct profile_damage found = {0};

    ck_assert_int_eq(profile_read(file, selection ? selection : &(struct profile_selection){0},
                                  &visitor, &found),
                     0);
    if (damage)
        *damage = found;
    else
        ck_assert_uint_eq(found.torn_bytes + found.damaged_bytes, 0);
    return g_string_free(out, FALSE);
}
