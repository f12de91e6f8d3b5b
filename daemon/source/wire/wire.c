#include "daemon/source/wire/wire.h"

#include <errno.h>
#include <jitprof/wire.h>

#include "agents/libjitprof/rules.h"
#include "daemon/unwind/table.h"
#include "lib/base/cursor.h"
#include "lib/profile/vocabulary.h"

/* Functions here that return a string return the problem, or NULL if there is none. */

#define WRAPPING_RANGE "The range runs past the end of the address space."

static const uint8_t tiers[] = {
    [JITPROF_TIER_UNKNOWN] = PROFILE_TIER_JIT,
    [JITPROF_TIER_INTERPRETED] = PROFILE_TIER_INTERPRETED,
    [JITPROF_TIER_BASELINE] = PROFILE_TIER_BASELINE,
    [JITPROF_TIER_OPTIMIZED] = PROFILE_TIER_OPTIMIZED,
    [JITPROF_TIER_REGEXP] = PROFILE_TIER_REGEXP,
    [JITPROF_TIER_STUB] = PROFILE_TIER_STUB,
};

uint8_t wire_tier(uint32_t tier) {
    return tier < G_N_ELEMENTS(tiers) ? tiers[tier] : PROFILE_TIER_JIT;
}

static const uint8_t remarks[] = {
    [JITPROF_REMARK_COMPILED] = PROFILE_REMARK_COMPILED,
    [JITPROF_REMARK_DEOPTIMIZED] = PROFILE_REMARK_DEOPTIMIZED,
    [JITPROF_REMARK_NOT_OPTIMIZABLE] = PROFILE_REMARK_NOT_OPTIMIZABLE,
    [JITPROF_REMARK_WAITING] = PROFILE_REMARK_WAITING,
};

/* The last value of each known tag. One that is absent has no data. */
struct attributes {
    struct cursor values[JITPROF_WIRE_REASON + 1];
    size_t n_inlinees;
};

uint8_t wire_next_attribute(struct cursor *list, struct cursor *value) {
    uint8_t tag = cursor_u8(list);

    *value = cursor_slice(list, cursor_u32(list));
    return tag;
}

static bool length_suits(uint8_t tag, size_t length) {
    switch (tag) {
    case JITPROF_WIRE_LINE:
    case JITPROF_WIRE_COLUMN:
        return length == sizeof(uint32_t);
    case JITPROF_WIRE_TIER:
        return length == sizeof(uint8_t);
    case JITPROF_WIRE_OSR:
        return length == 0;
    case JITPROF_WIRE_LINES:
        return length % sizeof(struct jitprof_line) == 0;
    case JITPROF_WIRE_UNWIND:
        return length % sizeof(struct jitprof_unwind) == 0;
    default:
        return true;
    }
}

static bool split_attributes(struct cursor list, struct attributes *attributes) {
    *attributes = (struct attributes){0};
    while (cursor_left(&list)) {
        struct cursor value;
        uint8_t tag = wire_next_attribute(&list, &value);

        if (!length_suits(tag, value.size))
            return false;
        if (tag < G_N_ELEMENTS(attributes->values))
            attributes->values[tag] = value;
        attributes->n_inlinees += tag == JITPROF_WIRE_INLINEE;
    }
    return !list.failed;
}

static char *decode_text(struct cursor value) {
    return value.size && value.data[0] ? code_string((const char *)value.data, value.size) : NULL;
}

static struct code_owner decode_owner(struct attributes *attributes) {
    return (struct code_owner){
        .name = decode_text(attributes->values[JITPROF_WIRE_NAME]),
        .script = decode_text(attributes->values[JITPROF_WIRE_SCRIPT]),
        .line = cursor_u32(&attributes->values[JITPROF_WIRE_LINE]),
        .column = cursor_u32(&attributes->values[JITPROF_WIRE_COLUMN]),
    };
}

static const char *decode_inlinees(struct cursor list, size_t count, struct code *code) {
    code->inlinees = g_new(struct code_inlinee, MIN(count, JITPROF_WIRE_INLINEES_MAX));
    while (code->n_inlinees < count) {
        struct cursor value;
        struct attributes attributes;

        if (wire_next_attribute(&list, &value) != JITPROF_WIRE_INLINEE)
            continue;
        uint32_t parent = cursor_u32(&value);
        uint32_t call_line = cursor_u32(&value);
        if (!split_attributes(value, &attributes))
            return WIRE_BAD_LENGTH;
        if (!rules_inlinee_valid(parent, code->n_inlinees))
            return "An inlinee's parent must come before it, and there may be at most 65535.";
        code->inlinees[code->n_inlinees++] =
            (struct code_inlinee){decode_owner(&attributes), parent, call_line};
    }
    return NULL;
}

static const char *decode_lines(struct cursor rows, uint64_t code_size, struct code *code) {
    struct jitprof_line row = {0};

    code->lines = g_new(struct code_line, rows.size / sizeof(row));
    while (cursor_left(&rows)) {
        uint32_t previous = row.offset;

        memcpy(&row, cursor_bytes(&rows, sizeof(row)), sizeof(row));
        if (!rules_line_valid(&row, previous, code_size, code->n_inlinees))
            return "A line row is out of order, lies outside the code or names no inlinee.";
        if (code->n_lines && row.offset == previous)
            code->n_lines--;
        code->lines[code->n_lines++] = (struct code_line){row.offset, row.line, row.inlinee};
    }
    return NULL;
}

static struct unwind_rule rule_from_row(const struct jitprof_unwind *row) {
    if (row->cfa == JITPROF_CFA_NONE)
        return (struct unwind_rule){.kind = UNWIND_NONE};

    bool in_link = ARCH_HAS_LINK_REGISTER && !row->return_address;
    return (struct unwind_rule){
        .kind = UNWIND_CFA,
        .cfa_register = row->cfa == JITPROF_CFA_SP ? ARCH_REGISTER_SP : ARCH_REGISTER_FP,
        .cfa_offset = row->cfa_offset,
        .ra = (int16_t)(in_link ? ARCH_REGISTER_RETURN : row->return_address),
        .flags = in_link ? UNWIND_RA_IN_REGISTER : 0,
        .fp = row->saved_fp,
        .base = row->saved_base,
    };
}

static const char *decode_unwind(struct cursor rows, uint64_t code_size, struct code *code) {
    if (!rows.size)
        return NULL;

    struct table_builder *builder = table_builder_new();
    struct jitprof_unwind row = {0};
    bool valid = true;

    while (valid && cursor_left(&rows)) {
        uint32_t previous = row.offset;

        memcpy(&row, cursor_bytes(&rows, sizeof(row)), sizeof(row));
        struct unwind_rule rule = rule_from_row(&row);
        valid = rules_unwind_valid(&row, previous, code_size) &&
                table_builder_add(builder, row.offset, &rule);
    }
    /* A table ends with its last row's page, so a closing row takes it to the end of the code. */
    valid =
        valid && table_builder_add(builder, code_size, &(struct unwind_rule){.kind = UNWIND_NONE});
    code->unwind = table_builder_finish(builder);
    return valid ? NULL
                 : "An unwind row is out of order, lies outside the code or has an unknown CFA "
                   "base, or the code is larger than 16 MiB.";
}

static const char *decode_code(struct cursor list, uint64_t code_size, struct code *code) {
    struct attributes attributes;
    struct cursor *values = attributes.values;

    if (!split_attributes(list, &attributes))
        return WIRE_BAD_LENGTH;
    if (values[JITPROF_WIRE_BYTES].data && values[JITPROF_WIRE_BYTES].size != code_size)
        return "The code bytes are not as many as the region's size.";

    uint8_t tier = cursor_u8(&values[JITPROF_WIRE_TIER]);
    code->tier = wire_tier(tier);
    code->owner = decode_owner(&attributes);
    code->variant = decode_text(values[JITPROF_WIRE_VARIANT]);
    if (values[JITPROF_WIRE_BYTES].data)
        code->bytes = g_bytes_new(values[JITPROF_WIRE_BYTES].data, code_size);
    code->osr = values[JITPROF_WIRE_OSR].data != NULL;

    return decode_inlinees(list, attributes.n_inlinees, code)
               ?: decode_lines(values[JITPROF_WIRE_LINES], code_size, code)
                      ?: decode_unwind(values[JITPROF_WIRE_UNWIND], code_size, code);
}

static const char *decode_move(struct cursor body, struct code_event *event) {
    event->kind = CODE_MOVE;
    event->time = cursor_u64(&body);
    event->from = cursor_u64(&body);
    event->address = cursor_u64(&body);
    return body.failed ? WIRE_SHORT_RECORD : NULL;
}

static const char *decode_range(struct cursor body, bool load, struct code_event *event) {
    event->kind = load ? CODE_LOAD : CODE_UNLOAD;
    event->time = cursor_u64(&body);
    event->address = cursor_u64(&body);
    event->size = cursor_u64(&body);
    if (body.failed)
        return WIRE_SHORT_RECORD;
    if (rules_range_wraps(event->address, event->size))
        return WRAPPING_RANGE;
    if (!load)
        return NULL;
    if (!event->size)
        return "The code's size is 0.";
    event->code = code_new();
    return decode_code(body, event->size, event->code);
}

/* Leaves the event without code if its kind is a later version's. */
static const char *decode_remark(struct cursor body, struct code_event *event) {
    struct attributes attributes;

    event->kind = CODE_REMARK;
    event->time = cursor_u64(&body);
    uint32_t kind = cursor_u32(&body);
    uint32_t total = cursor_u32(&body);
    if (body.failed)
        return WIRE_SHORT_RECORD;
    if (!split_attributes(body, &attributes))
        return WIRE_BAD_LENGTH;
    if (!rules_remark_known(kind))
        return NULL;

    char *reason = decode_text(attributes.values[JITPROF_WIRE_REASON]);
    event->code = code_new();
    event->code->owner = decode_owner(&attributes);
    code_add_remark(event->code, remarks[kind], reason, total);
    g_clear_pointer(&reason, code_string_release);
    return NULL;
}

static const char *decode_body(uint8_t type, struct cursor body, uint64_t now, GArray *events) {
    struct code_event event = {0};
    const char *problem;

    if (type == JITPROF_WIRE_MOVE)
        problem = decode_move(body, &event);
    else if (type == JITPROF_WIRE_LOAD || type == JITPROF_WIRE_UNLOAD)
        problem = decode_range(body, type == JITPROF_WIRE_LOAD, &event);
    else if (type == JITPROF_WIRE_REMARK)
        problem = decode_remark(body, &event);
    else
        return NULL;

    if (problem || (event.kind == CODE_REMARK && !event.code)) {
        code_unref(event.code);
        return problem;
    }
    if (!event.time || event.time > now)
        event.time = now;
    g_array_append_val(events, event);
    return NULL;
}

static ssize_t refuse(int error, const char *sentence, const char **problem) {
    *problem = sentence;
    return -error;
}

ssize_t wire_decode(const void *data, size_t size, uint64_t now, GArray *events, bool *registry,
                    const char **problem) {
    struct cursor stream = cursor_over(data, size);
    struct jitprof_wire_header header;

    header.version = cursor_u8(&stream);
    if (!stream.failed && header.version != JITPROF_WIRE_VERSION)
        return refuse(EPROTONOSUPPORT, "The record's version is unknown: this daemon speaks 1.",
                      problem);
    header.type = cursor_u8(&stream);
    header.reserved = cursor_u16(&stream);
    header.size = cursor_u32(&stream);
    if (stream.failed)
        return 0;
    if (header.size > JITPROF_WIRE_RECORD_MAX)
        return refuse(EMSGSIZE, "The record is larger than 1 MiB.", problem);
    if (header.size < sizeof(header))
        return refuse(EBADMSG, "The record's size must count its 8-byte header.", problem);

    struct cursor body = cursor_slice(&stream, header.size - sizeof(header));
    if (stream.failed)
        return 0;
    const char *sentence = decode_body(header.type, body, now, events);
    if (sentence)
        return refuse(EBADMSG, sentence, problem);
    *registry = header.type == JITPROF_WIRE_REGISTRY;
    return header.size;
}
