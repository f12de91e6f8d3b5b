/*
 * Writes one segment. Input is trusted, and is copied.
 *
 * An id holds for the life of the writer. Equal definitions get the same one, except that a frame
 * may get another after tens of thousands more. Nothing reaches the file until
 * profile_writer_flush().
 */
#pragma once

#include "lib/profile/model.h"
#include "lib/profile/record.h"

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

/* Borrows the value. Returns false, and writes nothing, past PROFILE_RECORD_SIZE_MAX. */
bool profile_writer_record(struct profile_writer *writer, const struct profile_record *record);

/* A JSON object about the whole file, such as what a saved profile covers. */
void profile_writer_note(struct profile_writer *writer, const char *json);

/* After a failure the file may have a torn tail, and every later flush fails too. */
int profile_writer_flush(struct profile_writer *writer);

/* For the store. */

/* A writer of renames and of records without a thread, and its flush to a finished segment. */
struct profile_writer *profile_writer_new_appendix(void);
int profile_writer_append(struct profile_writer *appendix, int fd);

/* Compresses what is pending, and returns how many bytes a flush would now add to both files. */
size_t profile_writer_seal(struct profile_writer *writer);

/* The bytes that wait for a flush, some of them not compressed yet. */
size_t profile_writer_pending(const struct profile_writer *writer);

/* What it holds between flushes. The part for stacks has a cap; the part for names only grows. */
size_t profile_writer_memory(const struct profile_writer *writer);

/* A reader has to hold them all. */
uint32_t profile_writer_count_frames(const struct profile_writer *writer);

/* Of every sample and timed record so far, written or not. */
struct profile_span profile_writer_span(const struct profile_writer *writer);

/* For rewriting. */

/* Says in the header that the samples are per-minute totals. Call it first. */
void profile_writer_mark_totals(struct profile_writer *writer);

/* What turns the times of the samples that follow into wall times, in place of the clock's. */
void profile_writer_set_wall_offset(struct profile_writer *writer, uint64_t wall_offset);

/* As profile_writer_frame(), for a frame that renames know by the id `origin`. */
uint32_t profile_writer_frame_from(struct profile_writer *writer, const struct profile_owner *owner,
                                   const struct profile_frame *frame, uint32_t origin);
