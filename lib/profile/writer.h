/*
 * Writes one segment. Input is trusted, and is copied.
 *
 * Equal definitions get the same id for the life of the writer. Nothing reaches the file until
 * profile_writer_flush().
 */
#pragma once

#include "lib/profile/model.h"

struct profile_writer;

/* Borrows the descriptors. Without a `kernel_fd`, kernel names go into the segment itself. */
struct profile_writer *profile_writer_new(struct profile_file file);
void profile_writer_free(struct profile_writer *writer);

uint32_t profile_writer_process(struct profile_writer *writer,
                                const struct profile_process *process);
uint32_t profile_writer_thread(struct profile_writer *writer, const struct profile_thread *thread);

/* Defines `owner` too; `frame->owner` is ignored. */
uint32_t profile_writer_frame(struct profile_writer *writer, const struct profile_owner *owner,
                              const struct profile_frame *frame);

/* `frames` runs from the outermost frame to the innermost. Samples may come out of order. */
void profile_writer_sample(struct profile_writer *writer, const struct profile_sample *sample,
                           const uint32_t *frames, size_t n_frames);

/* Where renames overlap, the later one holds. */
void profile_writer_rename(struct profile_writer *writer, const struct profile_rename *rename);

/* A JSON object about the whole file, such as what a saved profile covers. */
void profile_writer_note(struct profile_writer *writer, const char *json);

int profile_writer_flush(struct profile_writer *writer);
