/* The decoder, against records that are spelt out byte by byte from docs/protocol.md. */
#include <errno.h>
#include <string.h>

#include "daemon/source/wire/wire.h"
#include "daemon/unwind/table.h"
#include "lib/profile/model.h"
#include "tests/unit/unit.h"

#define NOW 1000

#define U32(byte) byte "\0\0\0"
#define U64(byte) byte "\0\0\0\0\0\0\0"
#define RANGE U64("\x07") U64("\x40") U64("\x20") /* at time 7, 0x20 bytes at 0x40 */
#define ATTRIBUTE(tag, length, value) tag U32(length) value
#define LINE_ROW(offset, line, inlinee) U32(offset) U32(line) U32(inlinee)
#define UNWIND_ROW_BYTES(offset, cfa) U32(offset) U32("\x18") "\xf8\xff\xf0\xff\xe8\xff" cfa "\0"

struct body {
    uint8_t type;
    const char *bytes;
    size_t size;
};

#define BODY(type, literal)                                                                        \
    { type, literal, sizeof(literal) - 1 }

/* clang-format off */
static const struct body full_load = BODY(1, RANGE
    ATTRIBUTE("\x09", "\x24", LINE_ROW("\0", "\x03", "\0") LINE_ROW("\x08", "\x01", "\0")
                              LINE_ROW("\x08", "\x09", "\x02"))
    ATTRIBUTE("\x01", "\x03", "old")
    ATTRIBUTE("\x01", "\x03", "fib")
    ATTRIBUTE("\x02", "\x04", "a.js")
    ATTRIBUTE("\x03", "\x04", U32("\x02"))
    ATTRIBUTE("\x04", "\x04", U32("\x0d"))
    ATTRIBUTE("\x05", "\x01", "\x03")
    ATTRIBUTE("\x06", "\x06", "Maglev")
    ATTRIBUTE("\x07", "\0", "")
    ATTRIBUTE("\xc8", "\x07", "unknown")
    ATTRIBUTE("\x08", "\x20", "thirty-two bytes of machine code")
    ATTRIBUTE("\x0a", "\x0e", U32("\0") U32("\x04") ATTRIBUTE("\x01", "\x01", "g"))
    ATTRIBUTE("\x0a", "\x0e", U32("\x01") U32("\x06") ATTRIBUTE("\x01", "\x01", "h"))
    ATTRIBUTE("\x0b", "\x30", UNWIND_ROW_BYTES("\x01", "\x01") UNWIND_ROW_BYTES("\x04", "\x02")
                              UNWIND_ROW_BYTES("\x10", "\0")));

static const struct { struct body body; const char *problem; } malformed[] = {
    {BODY(1, U64("\0") U64("\x40")), "too short"},
    {BODY(2, U64("\0") U64("\x40")), "too short"},
    {BODY(3, ""), "too short"},
    {BODY(5, U64("\0") U32("\x02")), "too short"},
    {BODY(5, U64("\0") U32("\x02") U32("\0") ATTRIBUTE("\x0c", "\x04", "why")), "attribute"},
    {BODY(1, U64("\0") U64("\x40") U64("\0")), "size is 0"},
    {BODY(3, U64("\0") U64("\x40") "\xff\xff\xff\xff\xff\xff\xff\xff"), "past the end"},
    {BODY(1, RANGE "\x01"), "attribute"},
    {BODY(1, RANGE ATTRIBUTE("\x01", "\x04", "fib")), "attribute"},
    {BODY(1, RANGE ATTRIBUTE("\x03", "\x01", "\x01")), "attribute"},
    {BODY(1, RANGE ATTRIBUTE("\x09", "\x04", U32("\0"))), "attribute"},
    {BODY(1, RANGE ATTRIBUTE("\x0a", "\x04", U32("\0"))), "attribute"},
    {BODY(1, RANGE ATTRIBUTE("\x08", "\x01", "\xc3")), "code bytes"},
    {BODY(1, RANGE ATTRIBUTE("\x0a", "\x08", U32("\x01") U32("\0"))), "parent"},
    {BODY(1, RANGE ATTRIBUTE("\x09", "\x0c", LINE_ROW("\0", "\x01", "\x01"))), "line row"},
    {BODY(1, RANGE ATTRIBUTE("\x09", "\x0c", LINE_ROW("\x21", "\x01", "\0"))), "line row"},
    {BODY(1, RANGE ATTRIBUTE("\x09", "\x18", LINE_ROW("\x02", "\x01", "\0")
                                             LINE_ROW("\x01", "\x01", "\0"))), "line row"},
    {BODY(1, RANGE ATTRIBUTE("\x0b", "\x10", UNWIND_ROW_BYTES("\0", "\x03"))), "unwind row"},
    {BODY(1, RANGE ATTRIBUTE("\x0b", "\x10", UNWIND_ROW_BYTES("\x21", "\x01"))), "unwind row"},
    {BODY(1, U64("\0") U64("\x40") "\x01\0\0\x01\0\0\0\0"
             ATTRIBUTE("\x0b", "\x10", UNWIND_ROW_BYTES("\0", "\x01"))), "16 MiB"},
};
/* clang-format on */

static GArray *events;
static const char *problem;
static bool registry;

static GByteArray *record_of(struct body body) {
    GByteArray *record = g_byte_array_new();
    uint32_t size = 8 + body.size;

    g_byte_array_append(record, (uint8_t[]){1, body.type, 0, 0}, 4);
    g_byte_array_append(record, (uint8_t *)&size, sizeof(size));
    return g_byte_array_append(record, (const uint8_t *)body.bytes, body.size);
}

/* Decodes an exact copy, so that the sanitizer sees any read past the end. */
static ssize_t decode(const void *data, size_t size) {
    g_autofree void *copy = g_memdup2(data, size);

    g_clear_pointer(&events, g_array_unref);
    events = code_events_new();
    problem = NULL;
    return wire_decode(copy, size, NOW, events, &registry, &problem);
}

static struct code_event decode_event(struct body body) {
    g_autoptr(GByteArray) record = record_of(body);

    ck_assert_int_eq(decode(record->data, record->len), record->len);
    ck_assert_uint_eq(events->len, 1);
    ck_assert(!registry);
    return g_array_index(events, struct code_event, 0);
}

START_TEST(load_has_every_attribute) {
    struct code_event event = decode_event(full_load);
    const struct code *code = event.code;
    const struct code_line lines[] = {{0, 3, 0}, {8, 9, 2}};

    ck_assert(event.kind == CODE_LOAD && event.time == 7);
    ck_assert(event.address == 0x40 && event.size == 0x20);
    ck_assert_str_eq(code->owner.name, "fib");
    ck_assert_str_eq(code->owner.script, "a.js");
    ck_assert(code->owner.line == 2 && code->owner.column == 13);
    ck_assert(code->tier == PROFILE_TIER_OPTIMIZED && code->osr);
    ck_assert_str_eq(code->variant, "Maglev");
    ck_assert_uint_eq(code->n_lines, 2);
    for (size_t i = 0; i < G_N_ELEMENTS(lines); i++)
        ck_assert(code->lines[i].offset == lines[i].offset &&
                  code->lines[i].line == lines[i].line &&
                  code->lines[i].inlinee == lines[i].inlinee);
    ck_assert_uint_eq(code->n_inlinees, 2);
    ck_assert_str_eq(code->inlinees[1].owner.name, "h");
    ck_assert(code->inlinees[1].parent == 1 && code->inlinees[1].call_line == 6);

    struct unwind_rule rule = table_lookup(code->unwind, 3);
    ck_assert(rule.kind == UNWIND_CFA && rule.cfa_register == ARCH_REGISTER_SP);
    ck_assert(rule.cfa_offset == 24 && rule.ra == -8 && rule.fp == -16 && rule.base == -24);
    ck_assert_uint_eq(table_lookup(code->unwind, 4).cfa_register, ARCH_REGISTER_FP);
    ck_assert_uint_eq(table_lookup(code->unwind, 0).kind, UNWIND_NONE);
    ck_assert_uint_eq(table_lookup(code->unwind, 16).kind, UNWIND_NONE);
}

START_TEST(last_unwind_row_holds_to_the_end_of_large_code) {
    const struct code *code =
        decode_event((struct body)BODY(1, U64("\0") U64("\x40") "\0\0\x01\0\0\0\0\0" ATTRIBUTE(
                                              "\x0b", "\x10", UNWIND_ROW_BYTES("\0", "\x01"))))
            .code;

    ck_assert_uint_eq(table_lookup(code->unwind, 0xffff).kind, UNWIND_CFA);
    ck_assert_uint_eq(table_lookup(code->unwind, 0x10000).kind, UNWIND_NONE);
}

START_TEST(attributes_are_optional) {
    const struct code *code =
        decode_event((struct body)BODY(1, RANGE ATTRIBUTE("\x05", "\x01", "\x06"))).code;

    ck_assert(!code->owner.name && !code->unwind && !code->n_lines && !code->osr);
    ck_assert_uint_eq(code->tier, PROFILE_TIER_JIT);
}

START_TEST(move_and_unload_are_dated_by_arrival_if_need_be) {
    struct code_event move =
        decode_event((struct body)BODY(2, U64("\0") U64("\x40") U64("\x80") "a later field"));
    ck_assert(move.kind == CODE_MOVE && move.from == 0x40 && move.address == 0x80);
    ck_assert_uint_eq(move.time, NOW);

    struct code_event unload =
        decode_event((struct body)BODY(3, "\0\0\0\0\0\0\0\x01" U64("\x40") U64("\0")));
    ck_assert(unload.kind == CODE_UNLOAD && unload.address == 0x40 && unload.size == 0);
    ck_assert_uint_eq(unload.time, NOW);
}

START_TEST(remark_has_an_owner_and_a_reason) {
    struct code_event event = decode_event(
        (struct body)BODY(5, U64("\x07") U32("\x03") U32("\x09") ATTRIBUTE("\x01", "\x03", "fib")
                                 ATTRIBUTE("\x0c", "\x03", "why")));
    const struct code_remark *remark = event.code->remarks;

    ck_assert(event.kind == CODE_REMARK && event.time == 7 && event.code->n_remarks == 1);
    ck_assert(remark->kind == PROFILE_REMARK_NOT_OPTIMIZABLE && remark->total == 9);
    ck_assert_str_eq(event.code->owner.name, "fib");
    ck_assert_str_eq(remark->reason, "why");

    ck_assert_int_eq(decode("\x01\x05\0\0" U32("\x18") U64("\0") U32("\x63") U32("\0"), 24), 24);
    ck_assert_uint_eq(events->len, 0);
}

START_TEST(header_decides) {
    ck_assert_int_eq(decode("\x01\x04\0\0" U32("\x08") "next", 12), 8);
    ck_assert(registry && !events->len);
    ck_assert_int_eq(decode("\x01\x63\0\0" U32("\x0b") "new", 11), 11);
    ck_assert(!registry && !events->len);
    ck_assert_int_eq(decode("\x02", 1), -EPROTONOSUPPORT);
    ck_assert_int_eq(decode("\x01\x01\0\0\0\0\x10\0", 8), 0);
    ck_assert_int_eq(decode("\x01\x01\0\0\x01\0\x10\0", 8), -EMSGSIZE);
    ck_assert_int_eq(decode("\x01\x01\0\0" U32("\x07"), 8), -EBADMSG);
}

START_TEST(malformed_record_gets_its_sentence) {
    g_autoptr(GByteArray) record = record_of(malformed[_i].body);

    ck_assert_int_eq(decode(record->data, record->len), -EBADMSG);
    ck_assert_msg(strstr(problem, malformed[_i].problem), "%s", problem);
    ck_assert_uint_eq(events->len, 0);
}

START_TEST(every_truncation_waits_for_more) {
    g_autoptr(GByteArray) record = record_of(full_load);

    for (size_t size = 0; size < record->len; size++)
        ck_assert(decode(record->data, size) == 0 && !events->len);
}

static void check_promises(const struct code_event *event) {
    const struct code *code = event->code;

    ck_assert(event->time && event->time <= NOW && event->address + event->size >= event->address);
    if (event->kind != CODE_LOAD)
        return;
    ck_assert(event->size && code->tier < PROFILE_TIER_COUNT);
    for (size_t i = 0; i < code->n_inlinees; i++)
        ck_assert(code->inlinees[i].parent <= i);
    for (size_t i = 0; i < code->n_lines; i++)
        ck_assert(code->lines[i].inlinee <= code->n_inlinees &&
                  (!i || code->lines[i].offset > code->lines[i - 1].offset));
}

START_TEST(garbage_gives_a_sound_event_or_a_sentence) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    unsigned accepted = 0, refused = 0;

    for (int round = 0; round < 20000; round++) {
        struct body body = full_load;

        if (round % 4 == 0)
            body.size = g_rand_int(random) % body.size;
        g_autoptr(GByteArray) record = record_of(body);
        for (int i = round % 5; i > 0; i--)
            record->data[g_rand_int(random) % record->len] = g_rand_int(random) >> (round % 32);

        ssize_t result = decode(record->data, record->len);
        ck_assert(result <= record->len && (result < 0) == (problem != NULL));
        ck_assert(events->len <= (result > 0));
        if (events->len)
            check_promises(&g_array_index(events, struct code_event, 0));
        accepted += events->len;
        refused += result < 0;
    }
    ck_assert(accepted > 1000 && refused > 1000);
}

void unit_add_tests(TCase *tests) {
    tcase_add_test(tests, load_has_every_attribute);
    tcase_add_test(tests, last_unwind_row_holds_to_the_end_of_large_code);
    tcase_add_test(tests, attributes_are_optional);
    tcase_add_test(tests, move_and_unload_are_dated_by_arrival_if_need_be);
    tcase_add_test(tests, remark_has_an_owner_and_a_reason);
    tcase_add_test(tests, header_decides);
    tcase_add_loop_test(tests, malformed_record_gets_its_sentence, 0, G_N_ELEMENTS(malformed));
    tcase_add_test(tests, every_truncation_waits_for_more);
    tcase_add_test(tests, garbage_gives_a_sound_event_or_a_sentence);
}
