#include "daemon/keeper/stuck.h"

#include <xxhash.h>

#include "daemon/engine/counters.h"
#include "daemon/keeper/records.h"
#include "lib/base/clock.h"

#define OWNERS_MAX 256
#define REPEAT_NS (60 * NS_PER_S) /* so that a report on a later time has them too */

struct storing {
    struct profile_writer *writer;
    struct profile_record record;
    const struct code_owner *owner;
};

void stuck_clear(struct stuck *stuck) {
    g_clear_pointer(&stuck->codes, g_ptr_array_unref);
    quota_refund(&stuck->charge);
}

static void release_code(void *code) {
    code_unref(code);
}

static gboolean same_owner(const void *a, const void *b) {
    return code_owner_equal(&((const struct code *)a)->owner, &((const struct code *)b)->owner);
}

static void drop(struct stuck *stuck, guint index, uid_t uid) {
    quota_set(&stuck->charge, uid, QUOTA_CODE_BYTES,
              stuck->charge.amount - code_cost(stuck->codes->pdata[index]));
    g_ptr_array_remove_index(stuck->codes, index);
    stuck->n_stored -= index < stuck->n_stored;
}

void stuck_add(struct stuck *stuck, struct code *code, uid_t uid) {
    guint index;

    if (code->remarks->kind != PROFILE_REMARK_NOT_OPTIMIZABLE &&
        code->remarks->kind != PROFILE_REMARK_WAITING)
        return;
    stuck->codes = stuck->codes ?: g_ptr_array_new_with_free_func(release_code);
    if (g_ptr_array_find_with_equal_func(stuck->codes, code, same_owner, &index)) {
        drop(stuck, index, uid);
    } else if (stuck->codes->len == OWNERS_MAX) {
        counters.events[EVENT_REMARKS_OVER_LIMIT]++;
        drop(stuck, 0, uid);
    }
    if (quota_set(&stuck->charge, uid, QUOTA_CODE_BYTES, stuck->charge.amount + code_cost(code)))
        g_ptr_array_add(stuck->codes, code_ref(code));
    else
        counters.events[EVENT_REMARKS_OVER_LIMIT]++;
}

static void store_remark(void *context, const struct code_remark *remark) {
    struct storing *to = context;
    g_autoptr(GVariant) value = records_remark(to->owner, remark);

    to->record.value = value;
    profile_writer_record(to->writer, &to->record);
}

void stuck_store(struct stuck *stuck, const struct history *history, struct store_segment *segment,
                 const struct profile_thread *thread, uint64_t time) {
    if (!stuck->codes)
        return;

    uint64_t occasion = XXH3_64bits_withSeed(thread->recordings, sizeof(thread->recordings),
                                             segment->serial ^ time / REPEAT_NS << 32);
    if (occasion != stuck->stored_for)
        stuck->n_stored = 0;
    stuck->stored_for = occasion;

    struct profile_thread whole = {thread->process, .name = "", .labels = ""};
    memcpy(whole.recordings, thread->recordings, sizeof(whole.recordings));
    for (; stuck->n_stored < stuck->codes->len; stuck->n_stored++) {
        const struct code *code = stuck->codes->pdata[stuck->n_stored];
        struct storing to = {
            segment->writer,
            {PROFILE_RECORD_REMARK, profile_writer_thread(segment->writer, &whole), time},
            &code->owner};

        history_visit(history, &code->owner, store_remark, &to);
    }
}
