/*
 * Usage: deep SAMPLES > PROFILE
 *
 * Writes a profile like a compiler's: threads that wander through a seeded graph of calls, some 100
 * to 200 frames deep, with each function in several tiers and on several lines.
 */
#include <glib.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/profile/writer.h"

#define FUNCTIONS 8000
#define LINES 6 /* of each, which make a call */
#define TIERS 3
#define THREADS 8
#define DEPTH_MIN 100
#define DEPTH_MAX 200
#define MEAN_RETURNS 6   /* between two samples */
#define TASK_SAMPLES 400 /* after about this many, a thread returns to near its root */
#define ROOT_FRAMES 20
#define FLUSH_SAMPLES 10000

struct walker {
    uint32_t thread, depth;
    uint32_t functions[DEPTH_MAX + 1], frames[DEPTH_MAX];
};

static uint32_t frames[FUNCTIONS][LINES][TIERS], callees[FUNCTIONS][LINES];
static GRand *dice;

/* Low numbers are much the likelier. */
static uint32_t skewed(uint32_t limit) {
    double draw = g_rand_double(dice);

    return (uint32_t)(draw * draw * draw * limit);
}

static void define_function(struct profile_writer *writer, uint32_t id) {
    g_autofree char *name = g_strdup_printf("checkExpression%u", id);
    struct profile_owner owner = {name, "/srv/compiler.js", 1 + id * LINES, .module = "[jit]",
                                  .build_id = ""};

    for (uint32_t line = 0; line < LINES; line++) {
        callees[id][line] =
            line ? skewed(FUNCTIONS) : (uint32_t)g_rand_int_range(dice, 0, FUNCTIONS);
        for (uint32_t tier = 0; tier < TIERS; tier++)
            frames[id][line][tier] = profile_writer_frame(
                writer, &owner,
                &(struct profile_frame){.line = owner.line + line,
                                        .variant = "",
                                        .tier = PROFILE_TIER_OPTIMIZED - tier,
                                        .walker = PROFILE_WALKER_FRAME_POINTER});
    }
}

static void wander(struct walker *walker) {
    uint32_t returns = g_rand_int_range(dice, 1, 2 * MEAN_RETURNS);
    uint32_t goal = walker->depth + g_rand_int_range(dice, -2, 3);

    if (!walker->depth || !g_rand_int_range(dice, 0, TASK_SAMPLES)) {
        goal = g_rand_int_range(dice, DEPTH_MIN, DEPTH_MAX);
        returns = walker->depth ? walker->depth - ROOT_FRAMES : 0;
    }
    goal = CLAMP(goal, DEPTH_MIN, DEPTH_MAX);
    for (walker->depth -= returns; walker->depth < goal; walker->depth++) {
        uint32_t function = walker->functions[walker->depth];
        uint32_t line = walker->depth < ROOT_FRAMES ? 0 : skewed(LINES);
        uint32_t tier = (function + (skewed(TASK_SAMPLES) > TASK_SAMPLES / 2)) % TIERS;

        walker->frames[walker->depth] = frames[function][line][tier];
        walker->functions[walker->depth + 1] = callees[function][line];
    }
}

int main(int argc, char **argv) {
    static struct walker walkers[THREADS];
    struct profile_writer *writer = profile_writer_new((struct profile_file){STDOUT_FILENO, -1});
    uint32_t process = profile_writer_process(
        writer,
        &(struct profile_process){
            .pid = 1, .comm = "compiler", .exe = "", .cgroup = "", .runtime = "", .hint = ""});
    uint64_t count = argc == 2 ? g_ascii_strtoull(argv[1], NULL, 10) : 0;

    dice = g_rand_new_with_seed(1);
    profile_writer_note(writer, "{}");
    for (uint32_t id = 0; id < FUNCTIONS; id++)
        define_function(writer, id);
    for (uint32_t i = 0; i < THREADS; i++)
        walkers[i].thread = profile_writer_thread(
            writer, &(struct profile_thread){process, i + 1, "worker", .labels = ""});

    for (uint64_t i = 0; i < count; i++) {
        struct walker *walker = &walkers[i % THREADS];

        wander(walker);
        profile_writer_sample(
            writer, &(struct profile_sample){i * NS_PER_MS / THREADS, NS_PER_MS, 1, walker->thread},
            walker->frames, walker->depth);
        if (i % FLUSH_SAMPLES == 0)
            profile_writer_flush(writer);
    }
    return profile_writer_flush(writer) < 0 || !count ? EXIT_FAILURE : EXIT_SUCCESS;
}
