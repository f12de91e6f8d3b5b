#include "daemon/codemap/history.h"

#include <xxhash.h>

#include "daemon/engine/counters.h"

#define REMARKS_MAX 64           /* different ones, for one owner */
#define HISTORY_BYTES (4U << 20) /* for one process; then it starts again */
#define ENTRY_COST (sizeof(struct entry) + 32)

/* A runtime may list each compilation in two files, so each layer counts for itself. */
struct entry {
    struct entry *next;
    struct code_remark remark;
    uint8_t layer;
};

static void free_entries(void *first) {
    for (struct entry *entry = first, *next; entry; entry = next) {
        next = entry->next;
        g_clear_pointer(&entry->remark.reason, code_string_release);
        g_free(entry);
    }
}

void history_clear(struct history *history) {
    g_clear_pointer(&history->owners, g_hash_table_unref);
    quota_refund(&history->charge);
}

static void *key_of(const struct code_owner *owner) {
    uint64_t hash = (uint64_t)owner->line << 32 | owner->column;

    hash = XXH3_64bits_withSeed(owner->name, owner->name ? strlen(owner->name) : 0, hash);
    hash = XXH3_64bits_withSeed(owner->script, owner->script ? strlen(owner->script) : 0, hash);
    return GSIZE_TO_POINTER(hash);
}

static struct entry *find_or_add(struct history *history, void *key, const struct entry *wanted,
                                 uid_t uid) {
    struct entry *last = NULL;
    size_t count = 0;

    for (struct entry *entry = g_hash_table_lookup(history->owners, key); entry;
         last = entry, entry = entry->next, count++)
        if (entry->layer == wanted->layer && entry->remark.kind == wanted->remark.kind &&
            entry->remark.reason == wanted->remark.reason)
            return entry;

    char *reason = wanted->remark.reason;
    size_t cost = ENTRY_COST + (reason ? strlen(reason) : 0);
    if (count == REMARKS_MAX ||
        !quota_set(&history->charge, uid, QUOTA_CODE_BYTES, history->charge.amount + cost))
        return NULL;

    struct entry *added = g_memdup2(wanted, sizeof(*wanted));
    added->remark.reason = reason ? g_ref_string_acquire(reason) : NULL;
    added->remark.total = 0;
    if (last)
        last->next = added;
    else
        g_hash_table_insert(history->owners, key, added);
    return added;
}

static void add(struct history *history, const struct code_owner *owner, struct entry said,
                uid_t uid) {
    if (history->charge.amount >= HISTORY_BYTES) {
        counters.events[EVENT_REMARKS_OVER_LIMIT] += g_hash_table_size(history->owners);
        history_clear(history);
    }
    history->owners = history->owners ?: g_hash_table_new_full(NULL, NULL, NULL, free_entries);

    history->changes++;

    struct entry *entry = find_or_add(history, key_of(owner), &said, uid);
    if (!entry)
        counters.events[EVENT_REMARKS_OVER_LIMIT]++;
    else if (entry->remark.total < UINT32_MAX)
        entry->remark.total = said.remark.total ?: entry->remark.total + 1;
}

void history_add(struct history *history, enum code_layer layer, const struct code_event *event,
                 uid_t uid) {
    const struct code *code = event->code;

    if (event->kind == CODE_LOAD && code->tier == PROFILE_TIER_OPTIMIZED)
        add(history, &code->owner,
            (struct entry){.remark = {code->variant, 0, PROFILE_REMARK_COMPILED}, (uint8_t)layer},
            uid);
    for (size_t i = 0; code && i < code->n_remarks; i++)
        add(history, &code->owner, (struct entry){.remark = code->remarks[i], (uint8_t)layer}, uid);
}

uint64_t history_visit(const struct history *history, const struct code_owner *owner,
                       void (*visit)(void *context, const struct code_remark *remark),
                       void *context) {
    uint64_t sum = 0;

    for (const struct entry *entry =
             history->owners ? g_hash_table_lookup(history->owners, key_of(owner)) : NULL;
         entry; entry = entry->next) {
        if (visit)
            visit(context, &entry->remark);
        sum += entry->remark.total;
    }
    return sum;
}
