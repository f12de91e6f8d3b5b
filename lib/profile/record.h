/*
 * What a profile holds beside samples. Each kind of record has a GVariant type, and docs/format.md
 * says what its members mean. A value that is read has that type, but nothing in it is trusted.
 */
#pragma once

#include <glib.h>
#include <stdint.h>

/* The numbers are stored, so new ones go at the end. */
enum profile_record_kind {
    PROFILE_RECORD_REMARK,
    PROFILE_RECORD_CODE,
    PROFILE_RECORD_COLLECTION,
    PROFILE_RECORD_GC_NOTICE,
    PROFILE_RECORD_COMPILATION,
    PROFILE_RECORD_CENSUS,
    PROFILE_RECORD_TALLY,
    PROFILE_RECORD_LISTING,
    PROFILE_RECORD_PAGES,
    PROFILE_RECORD_MARKING,
    PROFILE_RECORD_COUNT,
};

#define PROFILE_RECORD_SIZE_MAX (4U << 20)
#define PROFILE_RECORDS_ALL ((1U << PROFILE_RECORD_COUNT) - 1)
#define PROFILE_RECORDS_OF_COUNTERS (1U << PROFILE_RECORD_TALLY | 1U << PROFILE_RECORD_LISTING)
/* Code can hold secrets. */
#define PROFILE_RECORDS_OF_CODE (1U << PROFILE_RECORD_CODE | 1U << PROFILE_RECORD_LISTING)

/* In these, "ay" is a string with its NUL, unless it is said to be bytes. */
extern const char *const profile_record_types[PROFILE_RECORD_COUNT];

/* An owner's name, script, line and column. */
#define PROFILE_OWNER_TYPE "(ayayuu)"

/* An owner, an enum profile_remark, its reason, and how often so far in its process. */
#define PROFILE_REMARK_TYPE "(" PROFILE_OWNER_TYPE "yayu)"

/*
 * An owner, its enum profile_tier and variant, whether it is entered by OSR, its address, its ELF
 * machine, its bytes, its lines (offset, line, inlinee, column), its inlinees (owner, parent, line
 * and column of the call), and what it calls (address, name).
 */
#define PROFILE_CODE_TYPE                                                                          \
    "(" PROFILE_OWNER_TYPE "yaybtqaya(uuuu)a(" PROFILE_OWNER_TYPE "uuu)a(tay))"

/*
 * A garbage collection, at the time of its start: its kind, its cause, its duration, whether the
 * program ran meanwhile, the heap's bytes before and after, and its phases (name, time from the
 * collection's start, duration).
 */
#define PROFILE_COLLECTION_TYPE "(ayaytbtta(aytt))"
#define PROFILE_HEAP_UNKNOWN UINT64_MAX

/* What a process's collections lack, or "" for nothing, and how many more have been lost. */
#define PROFILE_GC_NOTICE_TYPE "(ayt)"

/*
 * An owner, its enum profile_tier and variant, whether it is entered by OSR, its size, and whether
 * the time is only that at which it was first seen to run.
 */
#define PROFILE_COMPILATION_TYPE "(" PROFILE_OWNER_TYPE "yaybub)"

/*
 * A census of a heap, from lib/profile/census.h: its source, whether it has live objects only, its
 * duration, the bytes in no class, a caveat, and its classes (name, origin, objects, bytes).
 */
#define PROFILE_CENSUS_TYPE "(aybttaya(ayaytt))"

/*
 * A reading of one array of block counters: its id; the wall times when it was made, last zeroed
 * and freed (or 0); the code's address; its owner, enum profile_tier and variant; the counts; the
 * blocks (id, offset, size, how many successors); all their successors; and its schedule.
 */
#define PROFILE_TALLY_TYPE "(ttttt" PROFILE_OWNER_TYPE "yayata(uuuu)auay)"

/* The id of an array of block counters, and its code as text. It has the time of that array's
 * reading. */
#define PROFILE_LISTING_TYPE "(tay)"

/*
 * A heap's pages, and a marking profile: names, as bytes with a NUL after each, and the rows that
 * <jitprof/wire.h> has as struct jitprof_wire_page and struct jitprof_wire_objects.
 */
#define PROFILE_PAGE_TYPE "(uuttt)"
#define PROFILE_PAGES_TYPE "(aya" PROFILE_PAGE_TYPE ")"
#define PROFILE_MARKED_TYPE "(uutt)"
#define PROFILE_MARKING_TYPE "(aya" PROFILE_MARKED_TYPE ")"

/*
 * A record with a version belongs to the frames that have it, and is kept for as long as one of
 * them is. Any other is selected by its thread and time, as a sample is.
 */
struct profile_record {
    enum profile_record_kind kind;
    uint32_t thread; /* one with tid 0 stands for its whole process; may be 0 with a version */
    uint64_t time;   /* monotonic when written, wall when read; 0 with a version */
    uint64_t version;
    GVariant *value;
};
