/*
 * A made-up profile, kept in the plainest way so that it can say what a reader should find.
 * Both sides describe a sample as one line of text that has every member in it.
 */
#pragma once

#include "lib/profile/reader.h"
#include "lib/profile/writer.h"

#define SCRIPT_WALL_OFFSET UINT64_C(1800000000000000000)
#define SCRIPT_THREADS 6 /* two in each process; pids count from SCRIPT_PID */
#define SCRIPT_PID 100

struct script {
    GRand *random;
    struct profile_file file;
    struct profile_writer *writer;
    GArray *samples;
    GArray *renames;
    uint64_t time; /* near that of the latest sample */
};

/* It writes to files in memory. */
struct script *script_new(uint32_t seed, bool with_side_file);
void script_free(struct script *script);

void script_add_samples(struct script *script, unsigned n);

/* Each starts and ends at a sample's time, or a nanosecond from it. */
void script_add_renames(struct script *script, struct profile_writer *writer, unsigned n);

/* The lines of the samples whose pid (0 is any) and wall time match. */
char *script_expect(const struct script *script, uint32_t pid, struct profile_span span,
                    bool with_kernel_names);

/* The lines of what the reader finds. The reader must succeed, and keep its promises. */
char *script_read(struct profile_file file, const struct profile_selection *selection,
                  struct profile_damage *damage);

/* A new file in memory, and the whole of one. */
int script_file(const void *data, size_t size);
GByteArray *script_bytes(int fd);
