#include "daemon/store/owners.h"

#include <glib.h>
#include <pwd.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/stat.h>

#include "lib/base/clock.h"

/* systemd gives these to one service after another. */
#define DYNAMIC_UID_MIN 61184
#define DYNAMIC_UID_MAX 65519

#define ANSWERS_MAX 4096

struct range {
    uint64_t first, count;
    uid_t owner;
};

struct owners {
    const char *subuid_path, *passwd_path;
    uint64_t stamp;
    GHashTable *accounts; /* the uids that passwd has */
    GArray *ranges;
    GHashTable *answers; /* uid to owner */
};

static void read_passwd(struct owners *owners, GHashTable *uids_by_name) {
    FILE *file = fopen(owners->passwd_path, "re");

    if (!file)
        return;
    for (const struct passwd *account; (account = fgetpwent(file));) {
        g_hash_table_add(owners->accounts, GUINT_TO_POINTER(account->pw_uid));
        if (!g_hash_table_contains(uids_by_name, account->pw_name))
            g_hash_table_insert(uids_by_name, g_strdup(account->pw_name),
                                GUINT_TO_POINTER(account->pw_uid));
    }
    fclose(file);
}

static bool parse_id(const char *text, uint64_t *id) {
    return g_ascii_string_to_unsigned(text, 10, 0, UINT32_MAX, id, NULL);
}

static void read_subuid(struct owners *owners, GHashTable *uids_by_name) {
    g_autofree char *text = NULL;

    if (!g_file_get_contents(owners->subuid_path, &text, NULL, NULL))
        return;

    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (char **line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(g_strstrip(*line), ":", -1);
        struct range range;
        uint64_t uid;

        if (**line == '#' || g_strv_length(fields) != 3 || !parse_id(fields[1], &range.first) ||
            !parse_id(fields[2], &range.count))
            continue;
        /* A name that passwd does not have comes out as root. */
        range.owner = parse_id(fields[0], &uid)
                          ? (uid_t)uid
                          : GPOINTER_TO_UINT(g_hash_table_lookup(uids_by_name, fields[0]));
        g_array_append_val(owners->ranges, range);
    }
}

static uint64_t stamp_of(const char *path) {
    struct stat status;

    if (stat(path, &status) < 0)
        return 0;
    return clock_from_timespec(status.st_ctim) + status.st_ino + (uint64_t)status.st_size;
}

void owners_refresh(struct owners *owners) {
    uint64_t stamp = stamp_of(owners->subuid_path) + stamp_of(owners->passwd_path);

    if (stamp == owners->stamp)
        return;

    g_autoptr(GHashTable) uids_by_name =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    owners->stamp = stamp;
    g_hash_table_remove_all(owners->accounts);
    g_hash_table_remove_all(owners->answers);
    g_array_set_size(owners->ranges, 0);
    read_passwd(owners, uids_by_name);
    read_subuid(owners, uids_by_name);
}

struct owners *owners_new(const char *subuid_path, const char *passwd_path) {
    struct owners *owners = g_new(struct owners, 1);

    *owners = (struct owners){.subuid_path = subuid_path,
                              .passwd_path = passwd_path,
                              .accounts = g_hash_table_new(NULL, NULL),
                              .ranges = g_array_new(FALSE, FALSE, sizeof(struct range)),
                              .answers = g_hash_table_new(NULL, NULL)};
    owners_refresh(owners);
    return owners;
}

void owners_free(struct owners *owners) {
    if (!owners)
        return;
    g_hash_table_unref(owners->accounts);
    g_hash_table_unref(owners->answers);
    g_array_unref(owners->ranges);
    g_free(owners);
}

static uid_t work_out(const struct owners *owners, uid_t uid) {
    uid_t owner = uid;

    if (uid == 0 || g_hash_table_contains(owners->accounts, GUINT_TO_POINTER(uid)))
        return uid;
    if (uid >= DYNAMIC_UID_MIN && uid <= DYNAMIC_UID_MAX)
        return 0;
    for (guint i = 0; i < owners->ranges->len; i++) {
        const struct range *range = &g_array_index(owners->ranges, struct range, i);

        if (uid < range->first || uid - range->first >= range->count)
            continue;
        if (owner != uid && owner != range->owner)
            return 0; /* two users may run as it, and neither may see the other's samples */
        owner = range->owner;
    }
    return owner;
}

uid_t owners_find(struct owners *owners, uid_t uid) {
    void *answer;

    if (!g_hash_table_lookup_extended(owners->answers, GUINT_TO_POINTER(uid), NULL, &answer)) {
        if (g_hash_table_size(owners->answers) == ANSWERS_MAX)
            g_hash_table_remove_all(owners->answers);
        answer = GUINT_TO_POINTER(work_out(owners, uid));
        g_hash_table_insert(owners->answers, GUINT_TO_POINTER(uid), answer);
    }
    return GPOINTER_TO_UINT(answer);
}
