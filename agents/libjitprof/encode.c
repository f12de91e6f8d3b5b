/* SPDX-License-Identifier: MIT */
#include "agents/libjitprof/encode.h"

#include <errno.h>
#include <string.h>

#include "agents/libjitprof/rules.h"

struct output {
    uint8_t *data;
    size_t capacity;
    size_t size;
};

int encode_check(const struct jitprof_code *code) {
    if ((code->n_lines && !code->lines) || (code->n_inlinees && !code->inlinees) ||
        (code->n_unwind && !code->unwind) || code->tier > UINT8_MAX)
        return -EINVAL;
    if (code->n_lines > JITPROF_WIRE_RECORD_MAX || code->n_unwind > JITPROF_WIRE_RECORD_MAX ||
        (code->bytes && code->size > JITPROF_WIRE_RECORD_MAX))
        return -E2BIG;
    for (size_t i = 0; i < code->n_inlinees; i++)
        if (!rules_inlinee_valid(code->inlinees[i].parent, i))
            return -EINVAL;
    for (size_t i = 0; i < code->n_lines; i++)
        if (!rules_line_valid(&code->lines[i], i ? code->lines[i - 1].offset : 0, code->size,
                              code->n_inlinees))
            return -EINVAL;
    for (size_t i = 0; i < code->n_unwind; i++)
        if (!rules_unwind_valid(&code->unwind[i], i ? code->unwind[i - 1].offset : 0, code->size))
            return -EINVAL;
    return 0;
}

ALWAYS_INLINE void put(struct output *out, const void *bytes, size_t size) {
    if (out->data && out->size + size <= out->capacity)
        memcpy(out->data + out->size, bytes, size);
    out->size += size;
}

ALWAYS_INLINE void put_tag(struct output *out, uint8_t tag, uint32_t length) {
    put(out, &tag, sizeof(tag));
    put(out, &length, sizeof(length));
}

ALWAYS_INLINE void put_value(struct output *out, uint8_t tag, const void *bytes, size_t size) {
    if (!size)
        return;
    put_tag(out, tag, (uint32_t)size);
    put(out, bytes, size);
}

ALWAYS_INLINE void put_text(struct output *out, uint8_t tag, const char *text) {
    put_value(out, tag, text, text ? strlen(text) : 0);
}

ALWAYS_INLINE void put_owner(struct output *out, const struct jitprof_owner *owner) {
    put_text(out, JITPROF_WIRE_NAME, owner->name);
    put_text(out, JITPROF_WIRE_SCRIPT, owner->script);
    if (owner->line)
        put_value(out, JITPROF_WIRE_LINE, &owner->line, sizeof(owner->line));
    if (owner->column)
        put_value(out, JITPROF_WIRE_COLUMN, &owner->column, sizeof(owner->column));
}

ALWAYS_INLINE void put_inlinee_value(struct output *out, const struct jitprof_inlinee *inlinee) {
    put(out, &inlinee->parent, sizeof(inlinee->parent));
    put(out, &inlinee->call_line, sizeof(inlinee->call_line));
    put_owner(out, &inlinee->owner);
}

ALWAYS_INLINE void put_inlinee(struct output *out, const struct jitprof_inlinee *inlinee) {
    struct output measure = {0};

    put_inlinee_value(&measure, inlinee);
    put_tag(out, JITPROF_WIRE_INLINEE, (uint32_t)measure.size);
    put_inlinee_value(out, inlinee);
}

ALWAYS_INLINE size_t put_code(const struct jitprof_code *code, void *out, size_t capacity) {
    struct output output = {.data = out, .capacity = capacity};
    uint8_t tier = (uint8_t)code->tier;

    put_owner(&output, &code->owner);
    if (tier)
        put_value(&output, JITPROF_WIRE_TIER, &tier, sizeof(tier));
    put_text(&output, JITPROF_WIRE_VARIANT, code->variant);
    if (code->osr)
        put_tag(&output, JITPROF_WIRE_OSR, 0);
    if (code->bytes)
        put_value(&output, JITPROF_WIRE_BYTES, code->bytes, code->size);
    put_value(&output, JITPROF_WIRE_LINES, code->lines, code->n_lines * sizeof(*code->lines));
    for (size_t i = 0; i < code->n_inlinees; i++)
        put_inlinee(&output, &code->inlinees[i]);
    put_value(&output, JITPROF_WIRE_UNWIND, code->unwind, code->n_unwind * sizeof(*code->unwind));
    return output.size;
}

/* Twice, so that the one that only measures is a sum of lengths. */
size_t encode_attributes(const struct jitprof_code *code, void *out, size_t capacity) {
    return out ? put_code(code, out, capacity) : put_code(code, NULL, 0);
}

size_t encode_remark(const struct jitprof_owner *owner, const char *reason, void *out,
                     size_t capacity) {
    struct output output = {.data = out, .capacity = capacity};

    put_owner(&output, owner);
    put_text(&output, JITPROF_WIRE_REASON, reason);
    return output.size;
}
