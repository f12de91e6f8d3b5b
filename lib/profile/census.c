#include "lib/profile/census.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "lib/base/fd.h"
#include "lib/base/order.h"
#include "lib/profile/record.h"

#define TALLY_SIZE_MAX (4U << 20)
#define LISTED_SIZE_MAX (PROFILE_RECORD_SIZE_MAX / 2)

struct row {
    struct census_counts counts;
    const char *origin; /* follows the name */
    char name[];
};

struct census_tally {
    GHashTable *rows;
    size_t size;
    struct census_counts others;
};

static guint hash_row(const void *data) {
    const struct row *row = data;

    return g_str_hash(row->name) * 31 + g_str_hash(row->origin);
}

static int compare_names(const struct row *left, const struct row *right) {
    return strcmp(left->name, right->name) ?: strcmp(left->origin, right->origin);
}

static gboolean rows_equal(const void *left, const void *right) {
    return compare_names(left, right) == 0;
}

/* In memory, and more than in a record. */
static size_t row_size(const struct row *row) {
    return 2 * sizeof(*row) + strlen(row->name) + strlen(row->origin);
}

static struct row *new_row(const char *name, const char *origin) {
    size_t n_name = strnlen(name, CENSUS_NAME_MAX), n_origin = strnlen(origin, CENSUS_NAME_MAX);
    struct row *row = g_malloc0(sizeof(*row) + n_name + n_origin + 2);

    memcpy(row->name, name, n_name);
    row->origin = memcpy(row->name + n_name + 1, origin, n_origin);
    return row;
}

struct census_tally *census_tally_new(void) {
    struct census_tally *tally = g_new0(struct census_tally, 1);

    tally->rows = g_hash_table_new_full(hash_row, rows_equal, g_free, NULL);
    return tally;
}

void census_tally_free(struct census_tally *tally) {
    if (!tally)
        return;
    g_hash_table_unref(tally->rows);
    g_free(tally);
}

struct census_counts *census_tally_row(struct census_tally *tally, const char *name,
                                       const char *origin) {
    g_autofree struct row *fresh = new_row(name, origin ?: "");
    struct row *row = g_hash_table_lookup(tally->rows, fresh);

    if (row)
        return &row->counts;
    if (tally->size > TALLY_SIZE_MAX || g_str_equal(name, CENSUS_OTHERS))
        return &tally->others;
    tally->size += row_size(fresh);
    g_hash_table_add(tally->rows, fresh);
    return &g_steal_pointer(&fresh)->counts;
}

static void add(struct census_counts *counts, struct census_counts more) {
    counts->objects += more.objects;
    counts->bytes += more.bytes;
}

void census_tally_add(struct census_tally *tally, const char *name, const char *origin,
                      uint64_t objects, uint64_t bytes) {
    add(census_tally_row(tally, name, origin), (struct census_counts){objects, bytes});
}

static int larger_first(const void *a, const void *b) {
    const struct row *left = a, *right = b;

    return descending(left->counts.bytes, right->counts.bytes) ?: compare_names(left, right);
}

GVariant *census_tally_value(const struct census_tally *tally, const struct census_method *method) {
    GVariantBuilder classes = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a(ayaytt)"));
    g_autoptr(GList) rows = g_list_sort(g_hash_table_get_keys(tally->rows), larger_first);
    struct census_counts others = tally->others;
    size_t size = 0, n_rows = 0;

    for (const GList *link = rows; link; link = link->next) {
        const struct row *row = link->data;

        if (!row->counts.objects && !row->counts.bytes)
            continue;
        size += row_size(row);
        if (++n_rows > CENSUS_CLASSES_MAX || size > LISTED_SIZE_MAX) {
            add(&others, row->counts);
            continue;
        }

        GVariant *entry = g_variant_new("(^ay^aytt)", row->name, row->origin, row->counts.objects,
                                        row->counts.bytes);
        /* That frees its four members, which take several times the memory. */
        g_variant_get_data(entry);
        g_variant_builder_add_value(&classes, entry);
    }
    if (others.objects || others.bytes)
        g_variant_builder_add(&classes, "(^ay^aytt)", CENSUS_OTHERS, "", others.objects,
                              others.bytes);
    return g_variant_new("(^aybtt^aya(ayaytt))", method->source, method->live_only,
                         method->duration, method->unread, method->caveat ?: "", &classes);
}

int census_to_file(GVariant *census) {
    auto_close int fd = memfd_create("census", MFD_CLOEXEC);

    if (fd < 0)
        return -errno;
    return fd_write_all(fd, g_variant_get_data(census), g_variant_get_size(census)) ?: fd_take(&fd);
}

GVariant *census_from_file(int fd) {
    struct stat about;

    if (fstat(fd, &about) < 0 || about.st_size <= 0 || about.st_size > PROFILE_RECORD_SIZE_MAX)
        return NULL;

    size_t size = (size_t)about.st_size;
    void *data = g_malloc(size);
    g_autoptr(GVariant) census = g_variant_ref_sink(g_variant_new_from_data(
        G_VARIANT_TYPE(PROFILE_CENSUS_TYPE), data, size, FALSE, g_free, data));
    if (fd_read_at(fd, data, size, 0) != about.st_size || !g_variant_is_normal_form(census))
        return NULL;
    return g_steal_pointer(&census);
}
