#include "daemon/codemap/event.h"

#include "lib/profile/model.h"

/* What the allocator, the counts and the table of interned strings add to each object. */
#define OVERHEAD 64

/* GLib 2.74 drops a string's last count outside its own lock, so another thread can revive it. */
G_LOCK_DEFINE_STATIC(strings);

struct code *code_new(void) {
    static uint32_t last_serial;
    struct code *code = g_atomic_rc_box_new0(struct code);

    code->serial = (uint32_t)g_atomic_int_add(&last_serial, 1);
    return code;
}

struct code *code_ref(struct code *code) {
    return g_atomic_rc_box_acquire(code);
}

struct code_owner code_owner_copy(const struct code_owner *owner) {
    return (struct code_owner){owner->name ? g_ref_string_acquire(owner->name) : NULL,
                               owner->script ? g_ref_string_acquire(owner->script) : NULL,
                               owner->line, owner->column};
}

void code_owner_clear(struct code_owner *owner) {
    g_clear_pointer(&owner->name, code_string_release);
    g_clear_pointer(&owner->script, code_string_release);
}

static void clear_code(void *data) {
    struct code *code = data;

    code_owner_clear(&code->owner);
    g_clear_pointer(&code->variant, code_string_release);
    for (size_t i = 0; i < code->n_inlinees; i++)
        code_owner_clear(&code->inlinees[i].owner);
    for (size_t i = 0; i < code->n_remarks; i++)
        g_clear_pointer(&code->remarks[i].reason, code_string_release);
    g_clear_pointer(&code->scope, code_string_release);
    g_free(code->remarks);
    g_free(code->inlinees);
    g_free(code->lines);
    g_bytes_unref(code->unwind);
    g_bytes_unref(code->bytes);
}

void code_unref(struct code *code) {
    if (code)
        g_atomic_rc_box_release_full(code, clear_code);
}

static size_t owner_cost(const struct code_owner *owner) {
    return OVERHEAD + (owner->name ? g_ref_string_length(owner->name) : 0) +
           (owner->script ? g_ref_string_length(owner->script) : 0);
}

size_t code_cost(const struct code *code) {
    size_t cost = OVERHEAD + sizeof(*code) + owner_cost(&code->owner) +
                  code->n_lines * sizeof(*code->lines) +
                  (code->unwind ? g_bytes_get_size(code->unwind) : 0) +
                  (code->bytes ? g_bytes_get_size(code->bytes) : 0);

    for (size_t i = 0; i < code->n_inlinees; i++)
        cost += owner_cost(&code->inlinees[i].owner);
    for (size_t i = 0; i < code->n_remarks; i++)
        cost += OVERHEAD + (code->remarks[i].reason ? strlen(code->remarks[i].reason) : 0);
    return cost;
}

char *code_string(const char *text, size_t length) {
    char copy[PROFILE_NAME_MAX + 1];

    length = MIN(length, PROFILE_NAME_MAX);
    memcpy(copy, text, length);
    copy[length] = '\0';

    G_LOCK(strings);
    char *string = g_ref_string_new_intern(copy);
    G_UNLOCK(strings);
    return string;
}

void code_string_release(char *string) {
    G_LOCK(strings);
    g_ref_string_release(string);
    G_UNLOCK(strings);
}

void code_add_remark(struct code *code, enum profile_remark kind, const char *reason,
                     uint32_t total) {
    if (code->n_remarks == UINT8_MAX)
        return;
    code->remarks = g_renew(struct code_remark, code->remarks, code->n_remarks + 1);
    code->remarks[code->n_remarks++] = (struct code_remark){
        reason ? code_string(reason, strlen(reason)) : NULL, total, (uint8_t)kind};
}

bool code_owner_equal(const struct code_owner *a, const struct code_owner *b) {
    return a->name == b->name && a->script == b->script && a->line == b->line &&
           a->column == b->column;
}

static void clear_event(void *event) {
    code_unref(((struct code_event *)event)->code);
}

GArray *code_events_new(void) {
    GArray *events = g_array_new(FALSE, FALSE, sizeof(struct code_event));

    g_array_set_clear_func(events, clear_event);
    return events;
}
