#include "daemon/reader/known.h"

#include <xxhash.h>

#include "daemon/engine/counters.h"
#include "daemon/process/process.h"
#include "daemon/sampler/sampler.h"

/* Past this, code that no stack has had for a while is forgotten. It can be read again. */
#define KNOWN_BYTES (4U << 20)
#define KNOWN_IDLE_NS (10 * NS_PER_S)
#define KNOWN_OVERHEAD (sizeof(struct known_code) + 32)
#define RECENT_BITS 12

/* In front of every reader's table: one stack has much the same keys as the one before. */
static struct recent {
    const struct reader *reader;
    struct known_code *known;
} recent[1U << RECENT_BITS];

static struct recent *recent_slot(const uint64_t key[2]) {
    const uint64_t golden_ratio = 0x9e3779b97f4a7c15;

    return &recent[(key[0] * golden_ratio + key[1]) * golden_ratio >> (64 - RECENT_BITS)];
}

struct known_code *known_find(const struct reader *reader, const uint64_t key[2]) {
    struct recent *slot = recent_slot(key);

    if (slot->reader == reader && memcmp(slot->known->key, key, sizeof(slot->known->key)) == 0)
        return slot->known;

    struct known_code *known = g_hash_table_lookup(reader->known, key);
    if (known)
        *slot = (struct recent){reader, known};
    return known;
}

static guint hash_key(const void *key) {
    return (guint)XXH3_64bits(key, sizeof(((struct known_code *)0)->key));
}

static gboolean equal_keys(const void *a, const void *b) {
    return memcmp(a, b, sizeof(((struct known_code *)0)->key)) == 0;
}

static void free_known(void *data) {
    struct known_code *known = data;

    *recent_slot(known->key) = (struct recent){0};
    code_unref(known->code);
    quota_refund(&known->charge);
    g_free(known);
}

GHashTable *known_new(void) {
    return g_hash_table_new_full(hash_key, equal_keys, NULL, free_known);
}

static gboolean drop_if_idle(void *key, void *value, void *data) {
    const struct known_code *known = value;
    struct reader *reader = data;

    if (known->used + KNOWN_IDLE_NS > sampler_horizon())
        return FALSE;
    reader->bytes -= known->charge.amount;
    if (reader->by_start && known->code &&
        g_hash_table_lookup(reader->by_start, (void *)known->code->start) == known)
        g_hash_table_remove(reader->by_start, (void *)known->code->start);
    return TRUE;
}

void known_trim(struct reader *reader, uint64_t now) {
    if (reader->bytes <= reader->trim_at || now < reader->next_trim)
        return;
    g_hash_table_foreach_remove(reader->known, drop_if_idle, reader);
    reader->trim_at = MAX(KNOWN_BYTES, reader->bytes + reader->bytes / 4);
    reader->next_trim = now + NS_PER_S;
}

void known_over_quota(struct reader *reader) {
    counters.events[EVENT_REGIONS_OVER_LIMIT]++;
    reader->trim_at = 0;
}

bool known_answers(const struct reader *reader, const struct known_code *known,
                   const struct runtime_note *note) {
    return known->code && !(note->detail & reader->ops->marks && known->code->partial);
}

/* What has moved is asked about again by a later sample, which has its new address. */
bool known_is_worth_asking(struct process *process, const struct runtime_note *note, uint64_t time,
                           uint64_t now) {
    struct reader *reader = &process->reader;
    struct known_code *known = known_find(reader, note->key);

    if (!known) {
        struct known_code fresh = {{note->key[0], note->key[1]}, .stamp = process_new_stamp()};

        if (!quota_set(&fresh.charge, process->target.uid, QUOTA_CODE_BYTES, KNOWN_OVERHEAD)) {
            known_over_quota(reader);
            return false;
        }
        known = g_memdup2(&fresh, sizeof(fresh));
        g_hash_table_add(reader->known, known);
        reader->bytes += KNOWN_OVERHEAD;
    }
    known->used = MAX(known->used, time);

    uint32_t marks = note->detail & reader->ops->marks & ~known->marks;
    if (!marks && (known_answers(reader, known, note) || known->tried > time))
        return false;
    known->marks |= marks;
    known->tried = now;
    return true;
}

bool known_answer(struct reader *reader, struct known_code *known, struct code *code, uid_t uid) {
    size_t before = known->charge.amount;

    if (!quota_set(&known->charge, uid, QUOTA_CODE_BYTES, KNOWN_OVERHEAD + code_cost(code))) {
        known_over_quota(reader);
        return false;
    }
    code_unref(known->code);
    known->code = code;
    reader->bytes += known->charge.amount - before;
    if (reader->by_start && code->start)
        g_hash_table_insert(reader->by_start, (void *)code->start, known);
    return true;
}
