/*
 * What the commands and the daemon say to each other. It is private to one release.
 *
 * A command connects to the stream socket, sends one JSON object on a line and reads one line
 * back, as often as it likes. A failure is {"error": "cause and next step"}. Times are wall
 * nanoseconds. Every request has "version" and "command":
 *
 *   status    -> STATUS
 *   set       key, value (strings) -> {}
 *   attach    pids, frequency, seconds, tied, inspect, kinds
 *             -> {recording: RECORDING, processes: [FOUND]}
 *             `seconds` 0 has no time limit and needs `tied`, which ends the recording when this
 *             connection closes. `inspect` false leaves `processes` empty.
 *   attached  pid -> {attached: bool}
 *             Whether it is in one of the caller's timed recordings. False comes only once every
 *             sample so far is stored, so that the files which name its code can be removed.
 *   detach    pid, or recording (an id) -> {}
 *   roster    -> {processes: [{pid, born_ns, ended_ns, runtime, exe, dump}], dropped}
 *             The next few processes that generated code in this connection's tied recording, if
 *             that was started without `inspect`. The two paths are escaped as in a URI.
 *   query     selection, latest, counters
 *             -> {status: STATUS, recording: RECORDING or null, counters_stale, segments: how many}
 *             With `counters`, the selected processes' block counters are read first.
 *             Stores every sample taken so far, then lists the caller's segments that may match.
 *             With `latest`, `recording` is the caller's latest if it is live or ended within ten
 *             minutes, and the list is that recording's instead.
 *   peek      selection -> {stored_until_ns}
 *             Lists segments as `query` does, but stores nothing. Later samples are not all there.
 *   next      -> {done, closed}; unless done, with the descriptors of a struct profile_file
 *   segments  -> {serials, all_users, pid, evictions}
 *             Stores every sample taken so far, then lists all of the caller's segments.
 *   segment   serial -> {gone: true}, or {generation, closed} with a struct profile_file
 *             Within a generation it only grows, and once closed it gets no more samples.
 *   reset     selection, counters -> {samples: how many were deleted}; `counters` deletes no sample
 *   stack     pid -> {process: FOUND, left_out: how many threads}, with a struct profile_file
 *             That has a note {tid, name, state, missing} for each thread, and a sample for each
 *             whose `missing` is null.
 *   heap      pid -> {process: FOUND, way: "walk", "attach" or null}
 *             How a census can be had: by the daemon, or by the client from a JVM that allows it.
 *   census    pid, perhaps with a census in a memfd -> {time_ns}, with the census in a memfd
 *             Stores the one that came, or else takes one and stores that.
 *   shutdown  -> {}; the connection closes once everything is stored
 *
 *   RECORDING {id, start_ns, end_ns, live, frequency, pids}
 *   FOUND     {pid, comm, runtime, version, names: ["jitdump", "perf map", "libjitprof", "socket",
 *              "its memory"], refusal, hint, no_gc}
 *             Each of the last three is null, or says: why its memory is not read; how to make a
 *             runtime that gives no names give them; why a recording gets none of its collections.
 *   STATUS    {version, pid, uptime_ns, scope, frequency, depth, store_bytes, store_size, samples,
 *              stored, pending, lost, dropped: {reason: n}, ends: {end: n}, one_frame: {end: n},
 *              finished_by_daemon, frames: {walker: n}, unnamed: {reason: n}, events: {name: n},
 *              recordings: [RECORDING], cpu_ns: {bpf, monitor, engine, workers},
 *              memory_bytes: {bpf, monitor, engine}}
 *             samples = stored + pending + lost; lost is the sum of dropped, stored that of ends.
 */
#pragma once

#include <jansson.h>

#include "lib/base/fd.h"

#define MESSAGE_VERSION 1
#define MESSAGE_FREQUENCY_MAX 10000
#define MESSAGE_REQUEST_MAX (64 << 10)

/* Sends `message` as one line. `parcel` may be NULL. Returns 0 or -errno. */
int message_send(int socket, const json_t *message, const struct fd_parcel *parcel);

/* A JSON string for any bytes, as text_printable() shows them, or null for NULL. */
json_t *message_text(const char *text);
