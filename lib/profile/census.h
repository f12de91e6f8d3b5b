/*
 * A census of a heap, on its way to a PROFILE_RECORD_CENSUS. Whoever counts adds classes in any
 * order, with names that a target chose. The daemon stores the value with timed_store().
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#define CENSUS_CLASSES_MAX 16384 /* the largest that a record lists; the rest are one row */
#define CENSUS_NAME_MAX 1024     /* bytes kept of a name or an origin */
#define CENSUS_OTHERS "(other classes)"

/* How it was taken. */
struct census_method {
    const char *source; /* a phrase: "HotSpot's class histogram" */
    bool live_only;     /* it follows a collection, and so has no garbage */
    uint64_t duration;  /* nanoseconds, or 0 if that is not known */
    uint64_t unread;    /* bytes of the heap that are in no class */
    const char *caveat; /* what else limits it, as a sentence, or NULL */
};

struct census_tally;

struct census_tally *census_tally_new(void);
void census_tally_free(struct census_tally *tally);

/*
 * `origin` tells classes of one name apart, and may be NULL: a module, or a script and a line.
 * Counts for the same name and origin add up. Past a few MiB of names, new ones count as
 * CENSUS_OTHERS.
 */
void census_tally_add(struct census_tally *tally, const char *name, const char *origin,
                      uint64_t objects, uint64_t bytes);

struct census_counts {
    uint64_t objects, bytes;
};

/* The same for one who adds to a class often. They live as long as the tally. */
struct census_counts *census_tally_row(struct census_tally *tally, const char *name,
                                       const char *origin);

/* A floating PROFILE_CENSUS_TYPE, the largest class first, that fits in a record. */
GVariant *census_tally_value(const struct census_tally *tally, const struct census_method *method);

/* Between client and daemon a census travels in a memfd. Returns a new one, or -errno. */
int census_to_file(GVariant *census);

/* A new reference, or NULL if the file, which is not trusted, holds no census. */
GVariant *census_from_file(int fd);

typedef struct census_tally CensusTally;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CensusTally, census_tally_free)
