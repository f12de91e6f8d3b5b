/*
 * Pairs the functions of one file. A name that each side has once is a pair, and a landmark: it
 * shows how far the lines around it have moved. Anonymous functions and namesakes are then found
 * by their place among the landmarks, or not at all.
 */
#include <stdlib.h>

#include "client/diff/member.h"
#include "lib/base/bisect.h"
#include "lib/base/order.h"

/* The members of one file that have one name, each side in the order of its places. */
struct group {
    struct member *of[DIFF_SIDES];
    size_t n[DIFF_SIDES];
};

/* A line and a column in one number, so that places can be compared and subtracted. */
static uint64_t place_of(const struct member *member) {
    return (uint64_t)member->line << 32 | member->column;
}

static int compare_members(const void *left, const void *right) {
    const struct member *a = left, *b = right;

    return ascending((uintptr_t)a->file, (uintptr_t)b->file)
               ?: ascending((uintptr_t)a->name, (uintptr_t)b->name)
               ?: ascending(a->side, b->side)
               ?: ascending(place_of(a), place_of(b)) ?: ascending(a->entry, b->entry);
}

static int compare_landmarks(const void *left, const void *right) {
    return ascending(place_of(*(struct member *const *)left),
                     place_of(*(struct member *const *)right));
}

static void pair(struct member *before, struct member *after) {
    before->partner = after;
    after->partner = before;
}

/* Takes the first group off the members from *next to `end`. */
static struct group take_group(struct member **next, const struct member *end) {
    const char *name = (*next)->name;
    struct group group = {0};

    for (unsigned side = 0; side < DIFF_SIDES; side++)
        for (group.of[side] = *next; *next < end && (*next)->name == name && (*next)->side == side;
             ++*next)
            group.n[side]++;
    return group;
}

/* The landmarks before and after a member of the baseline. Either may be NULL. */
struct around {
    const struct member *before, *after;
};

static struct around look_around(const GPtrArray *landmarks, const struct member *member) {
    if (!member->line)
        return (struct around){NULL, NULL};

    size_t low = bisect(landmarks->len, i, place_of(landmarks->pdata[i]) <= place_of(member));
    return (struct around){low ? landmarks->pdata[low - 1] : NULL,
                           low < landmarks->len ? landmarks->pdata[low] : NULL};
}

/* Where `member` is now if it moved with `landmark`. Columns move only along its own line. */
static uint64_t moved_with(const struct member *member, const struct member *landmark) {
    if (!landmark)
        return place_of(member);
    if (landmark->line == member->line)
        return place_of(member) + place_of(landmark->partner) - place_of(landmark);
    return place_of(member) + ((uint64_t)(landmark->partner->line - landmark->line) << 32);
}

/* The index of the first current member that is not before this place and entry. */
static size_t seek(const struct group *group, uint64_t place, uint32_t entry) {
    const struct member *all = group->of[DIFF_CURRENT];

    return bisect(group->n[DIFF_CURRENT], i,
                  (ascending(place_of(&all[i]), place) ?: ascending(all[i].entry, entry)) < 0);
}

/* The current member at `place`: the equal of `member`, or else the only one there. Or NULL. */
static struct member *find_at(const struct group *group, const struct member *member,
                              uint64_t place) {
    struct member *all = group->of[DIFF_CURRENT];
    size_t equal = seek(group, place, member->entry), first = seek(group, place, 0);

    if (equal < group->n[DIFF_CURRENT] && all[equal].entry == member->entry &&
        place_of(&all[equal]) == place)
        return &all[equal];
    return member->line && seek(group, place + 1, 0) == first + 1 ? &all[first] : NULL;
}

static struct member *find_by_landmarks(const struct group *group, const GPtrArray *landmarks,
                                        const struct member *member) {
    struct around around = look_around(landmarks, member);
    struct member *one = find_at(group, member, moved_with(member, around.before ?: around.after));
    struct member *other =
        find_at(group, member, moved_with(member, around.after ?: around.before));

    return one && other && one != other ? NULL : one ?: other;
}

static void pair_by_landmarks(const struct group *group, const GPtrArray *landmarks) {
    struct member *before = group->of[DIFF_BASELINE];
    g_autofree struct member **found = g_new0(struct member *, group->n[DIFF_BASELINE]);
    g_autofree size_t *claims = g_new0(size_t, group->n[DIFF_CURRENT]);

    for (size_t i = 0; i < group->n[DIFF_BASELINE]; i++)
        if (!before[i].partner && (found[i] = find_by_landmarks(group, landmarks, &before[i])))
            claims[found[i] - group->of[DIFF_CURRENT]]++;
    for (size_t i = 0; i < group->n[DIFF_BASELINE]; i++)
        if (found[i] && !found[i]->partner &&
            (claims[found[i] - group->of[DIFF_CURRENT]] == 1 || found[i]->entry == before[i].entry))
            pair(&before[i], found[i]);
}

/* Whether an edit that the landmarks do not show could have moved `before` to `after`. */
static bool may_have_moved(const GPtrArray *landmarks, const struct member *before,
                           const struct member *after) {
    struct around around = look_around(landmarks, before);

    if (before->column != after->column ||
        (around.before && place_of(around.before->partner) > place_of(after)) ||
        (around.after && place_of(around.after->partner) < place_of(after)))
        return false;
    return !around.before || !around.after ||
           moved_with(before, around.before) != moved_with(before, around.after);
}

static GPtrArray *list_single(const struct group *group, enum diff_side side) {
    GPtrArray *single = g_ptr_array_new();

    for (size_t i = 0; i < group->n[side]; i++)
        if (!group->of[side][i].partner)
            g_ptr_array_add(single, &group->of[side][i]);
    return single;
}

/* Pairs what is left in order, if all of it lines up. Without places, only one can. */
static void pair_in_order(const struct group *group, const GPtrArray *landmarks) {
    g_autoptr(GPtrArray) before = list_single(group, DIFF_BASELINE);
    g_autoptr(GPtrArray) after = list_single(group, DIFF_CURRENT);

    if (before->len != after->len)
        return;
    for (guint i = 0; i < before->len; i++)
        if (!may_have_moved(landmarks, before->pdata[i], after->pdata[i]) ||
            (i && place_of(before->pdata[i - 1]) == place_of(before->pdata[i])))
            return;
    for (guint i = 0; i < before->len; i++)
        pair(before->pdata[i], after->pdata[i]);
}

/* Whether every member moved by the same number of lines. */
static bool moved_as_one(const struct group *group) {
    const struct member *before = group->of[DIFF_BASELINE], *after = group->of[DIFF_CURRENT];

    if (group->n[DIFF_BASELINE] != group->n[DIFF_CURRENT])
        return false;
    for (size_t i = 1; i < group->n[DIFF_BASELINE]; i++)
        if (after[i].line - before[i].line != after->line - before->line)
            return false;
    return true;
}

static void mark_unsure(const struct group *group) {
    g_autoptr(GPtrArray) before = list_single(group, DIFF_BASELINE);
    g_autoptr(GPtrArray) after = list_single(group, DIFF_CURRENT);

    for (int side = 0; before->len && after->len && side < DIFF_SIDES; side++)
        for (size_t i = 0; i < group->n[side]; i++)
            group->of[side][i].unsure = !group->of[side][i].partner;
}

static void pair_file(struct member *members, const struct member *end) {
    g_autoptr(GPtrArray) landmarks = g_ptr_array_new();
    g_autoptr(GArray) hard = g_array_new(false, false, sizeof(struct group));

    while (members < end) {
        struct group group = take_group(&members, end);
        struct member *first = group.of[DIFF_BASELINE];

        if (group.n[DIFF_BASELINE] == 1 && group.n[DIFF_CURRENT] == 1 && !first->anonymous) {
            pair(first, group.of[DIFF_CURRENT]);
            if (first->line && first->partner->line)
                g_ptr_array_add(landmarks, first);
        } else if (group.n[DIFF_BASELINE] && group.n[DIFF_CURRENT]) {
            g_array_append_val(hard, group);
        }
    }
    g_ptr_array_sort(landmarks, compare_landmarks);
    for (guint i = 0; i < hard->len; i++) {
        const struct group *group = &g_array_index(hard, struct group, i);

        for (size_t j = 0; j < group->n[DIFF_CURRENT]; j++)
            group->of[DIFF_CURRENT][j].by_place = true;
        if (!landmarks->len && moved_as_one(group))
            pair_in_order(group, landmarks);
        pair_by_landmarks(group, landmarks);
        pair_in_order(group, landmarks);
        mark_unsure(group);
    }
}

void members_pair(struct member *members, size_t n_members) {
    if (n_members)
        qsort(members, n_members, sizeof(*members), compare_members);
    for (size_t start = 0, end = 0; start < n_members; start = end) {
        while (end < n_members && members[end].file == members[start].file)
            end++;
        pair_file(members + start, members + end);
    }
}
