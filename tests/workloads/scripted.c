/*
 * Usage: scripted < SCRIPT > PROFILE
 *
 * Writes a profile whose every number is known. Each line has words that tabs separate:
 *
 *   thread PID COMM TID NAME                 of the lines that follow
 *   sample MS KIND WEIGHT COUNT END FRAME... where a FRAME is TIER:LINE:NAME, outermost first
 *   gc MS DURATION_MS KIND CAUSE
 *
 * KIND and END are the numbers of the format. The TIER "class" ends the stack of an allocation.
 */
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "lib/base/clock.h"
#include "lib/profile/writer.h"

#define START_NS (1800000000 * NS_PER_S)

enum {
    SAMPLE_MS = 1,
    SAMPLE_KIND,
    SAMPLE_WEIGHT,
    SAMPLE_COUNT,
    SAMPLE_END,
    SAMPLE_FRAMES
};

static uint64_t number(const char *word) {
    return g_ascii_strtoull(word, NULL, 10);
}

static uint32_t add_thread(struct profile_writer *writer, char **words) {
    struct profile_process process = {.pid = number(words[1]),
                                      .comm = words[2],
                                      .exe = "",
                                      .cgroup = "",
                                      .runtime = "",
                                      .hint = ""};

    return profile_writer_thread(
        writer, &(struct profile_thread){profile_writer_process(writer, &process), number(words[3]),
                                         words[4], .labels = ""});
}

static uint32_t add_frame(struct profile_writer *writer, const char *word) {
    g_auto(GStrv) parts = g_strsplit(word, ":", 3);
    bool is_class = g_str_equal(parts[0], "class");
    struct profile_owner owner = {parts[2], "/srv/app.js", 1, .module = "[jit]", .build_id = ""};
    struct profile_frame frame = {
        .line = number(parts[1]),
        .variant = "",
        .walker = is_class ? PROFILE_WALKER_CLASS : PROFILE_WALKER_FRAME_POINTER,
    };

    for (unsigned tier = 0; tier < PROFILE_TIER_COUNT; tier++)
        if (g_str_equal(parts[0], profile_tier_names[tier]))
            frame.tier = tier;
    return profile_writer_frame(writer, &owner, &frame);
}

static void add_sample(struct profile_writer *writer, uint32_t thread, char **words) {
    g_autofree uint32_t *frames = g_new(uint32_t, g_strv_length(words));
    struct profile_sample sample = {
        .time = number(words[SAMPLE_MS]) * NS_PER_MS,
        .weight = number(words[SAMPLE_WEIGHT]),
        .count = number(words[SAMPLE_COUNT]),
        .thread = thread,
        .end = number(words[SAMPLE_END]),
        .kind = number(words[SAMPLE_KIND]),
    };
    size_t n_frames = 0;

    for (char **word = words + SAMPLE_FRAMES; *word; word++)
        frames[n_frames++] = add_frame(writer, *word);
    profile_writer_sample(writer, &sample, frames, n_frames);
}

static void add_collection(struct profile_writer *writer, uint32_t thread, char **words) {
    g_autoptr(GVariant) value = g_variant_ref_sink(
        g_variant_new("(^ay^aytbtta(aytt))", words[3], words[4], number(words[2]) * NS_PER_MS,
                      FALSE, (guint64)0, (guint64)0, NULL));

    profile_writer_record(writer,
                          &(struct profile_record){PROFILE_RECORD_COLLECTION, thread,
                                                   number(words[1]) * NS_PER_MS, .value = value});
}

int main(void) {
    struct profile_writer *writer = profile_writer_new((struct profile_file){STDOUT_FILENO, -1});
    g_autofree char *line = NULL;
    uint32_t thread = 0;

    profile_writer_set_wall_offset(writer, START_NS);
    profile_writer_note(writer, "{}");
    for (size_t size = 0; getline(&line, &size, stdin) > 0;) {
        g_auto(GStrv) words = g_strsplit(g_strchomp(line), "\t", -1);

        if (g_str_equal(words[0], "thread"))
            thread = add_thread(writer, words);
        else if (g_str_equal(words[0], "sample"))
            add_sample(writer, thread, words);
        else
            add_collection(writer, thread, words);
    }

    int result = profile_writer_flush(writer);
    profile_writer_free(writer);
    return result < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}
