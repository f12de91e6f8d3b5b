/* A saved profile. The mutator changes what is inside a block, then compresses and sums it again.
 */
#include "lib/base/fd.h"
#include "lib/profile/block.h"
#include "lib/profile/rewrite.h"
#include "lib/profile/survey.h"
#include "tests/fuzz/fuzz.h"

#define GROWTH 64
#define RAW_ONE_IN 16
#define HEADER_ONE_IN 8

static void check_names(const struct profile_batch *batch) {
    size_t length = 0;

    for (uint32_t i = 1; i < batch->n_processes; i++) {
        const struct profile_process *process = &batch->processes[i];

        length += strlen(process->comm) + strlen(process->exe) + strlen(process->cgroup) +
                  strlen(process->runtime) + strlen(process->hint) + strlen(process->host);
    }
    for (uint32_t i = 1; i < batch->n_threads; i++) {
        length += strlen(batch->threads[i].name) + strlen(batch->threads[i].labels);
        g_assert_true(batch->threads[i].process && batch->threads[i].process < batch->n_processes);
    }
    for (uint32_t i = 1; i < batch->n_owners; i++)
        length += strlen(batch->owners[i].name) + strlen(batch->owners[i].script) +
                  strlen(batch->owners[i].module) + strlen(batch->owners[i].build_id);
    g_assert_true(length < SIZE_MAX);
}

static void check_batch(void *unused, const struct profile_batch *batch) {
    check_names(batch);
    for (uint32_t i = 1; i < batch->n_frames; i++) {
        const struct profile_frame *frame = &batch->frames[i];

        g_assert_true(frame->owner && frame->owner < batch->n_owners &&
                      frame->process < batch->n_processes && frame->tier < PROFILE_TIER_COUNT &&
                      frame->walker < PROFILE_WALKER_COUNT &&
                      frame->unnamed < PROFILE_UNNAMED_COUNT && frame->variant);
    }
    for (uint32_t i = 1; i < batch->n_stacks; i++)
        g_assert_true(batch->stacks[i].parent < i && batch->stacks[i].frame &&
                      batch->stacks[i].frame < batch->n_frames);
    for (size_t i = 0; i < batch->n_samples; i++) {
        const struct profile_sample *sample = &batch->samples[i];

        g_assert_true(sample->thread && sample->thread < batch->n_threads && sample->count &&
                      sample->stack < batch->n_stacks && sample->end < PROFILE_END_COUNT &&
                      sample->kind < PROFILE_KIND_COUNT);
    }
}

static void check_record(void *unused, const struct profile_batch *tables,
                         const struct profile_record *record) {
    g_assert_true(record->kind < PROFILE_RECORD_COUNT &&
                  record->thread < MAX(tables->n_threads, 1));
    g_assert_true(
        g_str_equal(g_variant_get_type_string(record->value), profile_record_types[record->kind]));
}

static void check_note(void *unused, const char *json) {
    g_assert_true(strlen(json) <= BLOCK_BODY_MAX);
}

static const struct profile_selection everything;
static const struct profile_visitor checker = {
    check_batch, check_note, NULL, check_record, PROFILE_RECORDS_ALL, PROFILE_KINDS_ALL};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    auto_close int in = fuzz_file(data, size);
    auto_close int out = fuzz_file(NULL, 0);
    struct profile_rewrite rewrite = {{in, -1},          {out, -1},
                                      &everything,       .totals = size % 2,
                                      .with_code = true, .keeps_origins = size / 2 % 2};
    struct profile_damage damage = {0};

    profile_survey(in, &(struct profile_survey){0});
    profile_read(rewrite.from, &everything, &checker, &(struct profile_damage){0});
    /* However bad its source, a copy is sound. */
    if (profile_rewrite(&rewrite) == 0 && rewrite.n_samples) {
        g_assert_true(profile_read(rewrite.to, &everything, &checker, &damage) == 0);
        g_assert_true(!damage.torn_bytes && !damage.damaged_bytes);
    }
    return 0;
}

/* Each block is as likely as the next. Returns false if there is none. */
static bool choose_block(int fd, GRand *random, struct block_walk *chosen) {
    struct block_walk walk;
    int32_t seen = 0;

    if (block_walk_start(&walk, fd) < 0)
        return false;
    for (int step;
         (step = block_walk_step(&walk)) == BLOCK_STEP_BLOCK || step == BLOCK_STEP_SEGMENT;)
        if (step == BLOCK_STEP_BLOCK && g_rand_int_range(random, 0, ++seen) == 0)
            *chosen = walk;
    return seen;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    auto_close int fd = fuzz_file(data, size);
    struct block_walk walk = {0};
    struct columns_in columns;
    uint8_t *bytes;

    if (seed % RAW_ONE_IN == 0 || !choose_block(fd, random, &walk) ||
        block_load(&walk, &bytes, &columns) < 0)
        return LLVMFuzzerMutate(data, size, size_max);

    guint length = walk.block.body_size;
    g_autoptr(GByteArray) body = g_byte_array_new_take(bytes, length);
    g_autoptr(GByteArray) out = g_byte_array_append(g_byte_array_new(), data, (guint)walk.offset);
    g_byte_array_set_size(body, length + GROWTH);
    if (g_rand_int_range(random, 0, HEADER_ONE_IN) == 0)
        LLVMFuzzerMutate((uint8_t *)&walk.block, sizeof(walk.block), sizeof(walk.block));
    else
        length = (guint)LLVMFuzzerMutate(body->data, length, body->len);
    if (block_put(out, walk.block, g_byte_array_set_size(body, length)) < 0)
        return size;
    g_byte_array_append(out, data + walk.next, (guint)(size - walk.next));
    if (out->len > size_max)
        return size;
    memcpy(data, out->data, out->len);
    return out->len;
}
