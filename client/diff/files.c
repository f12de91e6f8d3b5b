/*
 * A file that only the baseline has is one that only the current side has, if each is the other's
 * one best candidate. Candidates have functions in common: one if their last names are equal, and
 * otherwise most. The longer common end of the paths wins, and then the larger common part.
 */
#include <string.h>

#include "client/diff/member.h"

#define HOLDERS_MAX 64 /* a function that more files have says nothing about them */
#define RENAMED_COMMON_MIN 2

struct file {
    const char *path;
    bool on[DIFF_SIDES];
    GHashTable *functions; /* of one that is on one side only: the hashes of their names */
    struct file *best;     /* or NULL, also in a tie */
    double score;
};

static void free_file(void *data) {
    struct file *file = data;

    g_hash_table_unref(file->functions);
    g_free(file);
}

/* An anonymous function has only its place. */
static void *signature(const struct member *member) {
    size_t place = member->anonymous ? ((size_t)member->line << 16) + member->column : 0;

    return GSIZE_TO_POINTER((size_t)member->name * 31 + place);
}

static GHashTable *list_files(const struct member *members, size_t n_members) {
    GHashTable *files = g_hash_table_new_full(NULL, NULL, NULL, free_file);

    for (const struct member *member = members; member < members + n_members; member++) {
        struct file *file = g_hash_table_lookup(files, member->file);

        if (!file) {
            file = g_new(struct file, 1);
            *file = (struct file){member->file, .functions = g_hash_table_new(NULL, NULL)};
            g_hash_table_insert(files, (void *)member->file, file);
        }
        file->on[member->side] = true;
    }
    return files;
}

/* Returns, by signature, the baseline's files that have it. */
static GHashTable *list_functions(GHashTable *files, const struct member *members,
                                  size_t n_members) {
    GHashTable *holders = g_hash_table_new_full(NULL, NULL, NULL, (void *)g_ptr_array_unref);

    for (const struct member *member = members; member < members + n_members; member++) {
        struct file *file = g_hash_table_lookup(files, member->file);
        void *key = signature(member);

        /* "[kernel]" and its like are no files. */
        if (file->on[!member->side] || !*file->path || *file->path == '[' ||
            !g_hash_table_add(file->functions, key) || member->side != DIFF_BASELINE)
            continue;
        if (!g_hash_table_contains(holders, key))
            g_hash_table_insert(holders, key, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(holders, key), file);
    }
    return holders;
}

/* How many whole names the two paths end in. */
static unsigned common_end(const char *left, const char *right) {
    const char *a = left + strlen(left), *b = right + strlen(right);
    unsigned names = 0;

    for (; a > left && b > right && a[-1] == b[-1]; a--, b--)
        names += a[-1] == '/';
    return names + ((a == left || a[-1] == '/') && (b == right || b[-1] == '/') && *a && *a != '/');
}

static void offer(struct file *file, struct file *candidate, double score) {
    if (score >= file->score)
        file->best = score > file->score ? candidate : NULL;
    file->score = MAX(file->score, score);
}

static void weigh_candidate(void *key, void *value, void *context) {
    struct file *before = key, *after = context;
    unsigned common = GPOINTER_TO_UINT(value), end = common_end(before->path, after->path);
    double likeness =
        2.0 * common / (g_hash_table_size(before->functions) + g_hash_table_size(after->functions));

    if (end || (common >= RENAMED_COMMON_MIN && likeness > 0.5)) {
        offer(before, after, end + likeness);
        offer(after, before, end + likeness);
    }
}

static void find_candidates(void *path, void *value, void *holders) {
    struct file *file = value;
    GHashTableIter functions;

    if (file->on[DIFF_BASELINE])
        return;

    g_autoptr(GHashTable) common = g_hash_table_new(NULL, NULL);
    g_hash_table_iter_init(&functions, file->functions);
    for (void *key; g_hash_table_iter_next(&functions, &key, NULL);) {
        const GPtrArray *others = g_hash_table_lookup(holders, key);

        for (guint i = 0; others && others->len <= HOLDERS_MAX && i < others->len; i++) {
            unsigned count = GPOINTER_TO_UINT(g_hash_table_lookup(common, others->pdata[i]));

            g_hash_table_insert(common, others->pdata[i], GUINT_TO_POINTER(count + 1));
        }
    }
    g_hash_table_foreach(common, weigh_candidate, file);
}

void members_follow_files(struct member *members, size_t n_members) {
    g_autoptr(GHashTable) files = list_files(members, n_members);
    g_autoptr(GHashTable) holders = list_functions(files, members, n_members);

    g_hash_table_foreach(files, find_candidates, holders);
    for (struct member *member = members; member < members + n_members; member++) {
        const struct file *file = g_hash_table_lookup(files, member->file);

        if (member->side == DIFF_BASELINE && file->best && file->best->best == file)
            member->file = file->best->path;
    }
}
