/* The HotSpot reader's decoding, on a small made-up JVM in a file that stands for its memory. */
#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "daemon/codemap/describe.h"
#include "daemon/runtime/hotspot/flow.h"
#include "daemon/runtime/hotspot/known.h"
#include "daemon/runtime/hotspot/names.h"
#include "tests/unit/unit.h"

static const struct {
    const char *class, *method, *descriptor, *expected;
} names[] = {
    {"java/lang/String", "hashCode", "()I", "java.lang.String.hashCode()"},
    {"A", "<init>", "(I[[JLa/b/C$D;[LE;Z)V", "A.<init>(int, long[][], C$D, E[], boolean)"},
    {"a/B$$Lambda+0x00007f0a1c003200", "run", "()V", "a.B$$Lambda.run()"},
    {"a/B+0xyz", "run", "()V", "a.B+0xyz.run()"},
    {"Gr\xc3\xbc\xc3\x9f", "\xed\xa0\xb5\xed\xb2\xb3", "()V", "Grüß.𝒳()"},
    {"A", "\xed\xa0\xb5", "()V", NULL},
    {"A", "b\xc3", "()V", NULL},
    {"A", "b", "(La/B", NULL},
    {"A", "b", "([", NULL},
    {"A", "b", "I", NULL},
    {"", "b", "()V", NULL},
};

START_TEST(test_names) {
    g_autofree char *name =
        hotspot_method_name(names[_i].class, names[_i].method, names[_i].descriptor);

    ck_assert_pstr_eq(name, names[_i].expected);
}
END_TEST

START_TEST(test_numbers_differ_by_version) {
    struct cursor stream = cursor_over("\x05\xc1\x02\x00", 4);

    ck_assert_uint_eq(hotspot_stream_uint(&stream, 17), 5);
    ck_assert_uint_eq(hotspot_stream_uint(&stream, 17), 193 + 2 * 64);
    cursor_seek(&stream, 0);
    ck_assert_uint_eq(hotspot_stream_uint(&stream, 21), 4);
    ck_assert_uint_eq(hotspot_stream_uint(&stream, 21), 192 + 64);
    ck_assert(!stream.failed);
    hotspot_stream_uint(&stream, 21);
    ck_assert(stream.failed);
}
END_TEST

/* Index 0 is line 40, index 2 is line 41, and index 5 goes back to line 39. */
#define LINES "\xff\x00\x50\x11\xff\x06\x03"

START_TEST(test_line_table) {
    struct cursor whole = cursor_over(LINES, sizeof(LINES));
    struct cursor cut = cursor_over(LINES, sizeof(LINES) - 1);
    g_autoptr(GArray) lines = hotspot_decode_lines(&whole, 17);
    const uint32_t expected[] = {40, 40, 40, 41, 41, 41, 39};

    for (int index = -1; index <= 5; index++)
        ck_assert_uint_eq(hotspot_line_at(&(struct hotspot_described){.lines = lines}, index),
                          expected[index + 1]);
    ck_assert_ptr_null(hotspot_decode_lines(&cut, 17));
}
END_TEST

struct fake_symbol {
    uint32_t hash;
    uint16_t length;
    char body[10];
};

struct fake_method {
    uint64_t const_method;
    uint64_t state, data;
    struct fake_const {
        uint64_t pool;
        uint16_t size, flags, code_size, name, signature;
    } header;
    char code[8];
    char lines[8];
};

/* outer() with inner() inlined at its index 2, for the code from offset 4 to 20. */
struct fake {
    uint64_t null;
    struct fake_symbol symbols[5];
    uint64_t class_name;
    struct {
        uint64_t holder, source_file, entries[5];
    } pool;
    struct fake_data {
        uint64_t method;
        uint32_t discarded, overflow;
        uint8_t traps[HOTSPOT_REASONS_MAX];
    } data;
    uint64_t oop_maps;
    uint8_t code[40];
    struct fake_method methods[2];
    uint64_t used;
    struct fake_nmethod {
        uint64_t method, oop_maps;
        int32_t size, id, level, entry_bci, code, code_end, complete, metadata, scopes, pcs, end;
    } nmethod;
    uint64_t metadata[2];
    uint8_t scopes[8];
    int32_t pcs[4][2];
};

#define AT(member) offsetof(struct fake, member)
#define IN_BLOB(member) (AT(member) - AT(nmethod))
#define MEMBER(type, member)                                                                       \
    { offsetof(struct type, member), sizeof(((struct type *)0)->member) }

static const struct fake sound = {
    .symbols = {{0, 3, "p/A"}, {0, 5, "outer"}, {0, 5, "inner"}, {0, 3, "()V"}, {0, 6, "A.java"}},
    .class_name = AT(symbols[0]),
    .pool = {AT(class_name),
             4,
             {0, AT(symbols[1]), AT(symbols[2]), AT(symbols[3]), AT(symbols[4])}},
    .methods = {{AT(methods[0].header), .header = {AT(pool), 5, 1, 8, 1, 3}, .lines = LINES},
                {AT(methods[1].header), .header = {AT(pool), 5, 1, 8, 2, 3}, .lines = LINES}},
    .used = 1,
    .nmethod = {AT(methods[0]), AT(oop_maps), sizeof(struct fake_nmethod), 7, 4, -1,
                (int)IN_BLOB(code), (int)IN_BLOB(methods), 4, IN_BLOB(metadata), IN_BLOB(scopes),
                IN_BLOB(pcs), sizeof(struct fake) - AT(nmethod)},
    .metadata = {AT(methods[0]), AT(methods[1])},
    .scopes = {0xff, 0, 1, 3, 1, 2, 6},
    .pcs = {{-1, 0}, {20, 4}, {30, 1}, {99, 0}},
};

static const struct hotspot_vm vm = {
    .layout = {.block_size = sizeof(uint64_t),
               .nmethod_size = sizeof(struct fake_nmethod),
               .header_size = MEMBER(fake_nmethod, size),
               .frame_complete = MEMBER(fake_nmethod, complete),
               .compile_id = MEMBER(fake_nmethod, id),
               .code = MEMBER(fake_nmethod, code),
               .method_state = offsetof(struct fake_method, state),
               .const_method_size = sizeof(struct fake_const),
               .pool = MEMBER(fake_const, pool),
               .const_size = MEMBER(fake_const, size),
               .code_size = MEMBER(fake_const, code_size),
               .name_index = MEMBER(fake_const, name),
               .signature_index = MEMBER(fake_const, signature),
               .pool_size = AT(pool.entries) - AT(pool)},
    .version = 17,
    .history = {offsetof(struct fake_method, data), offsetof(struct fake_data, method),
                offsetof(struct fake_data, discarded), offsetof(struct fake_data, overflow),
                offsetof(struct fake_data, traps), .reasons = {"", "null_check", "range_check"}},
    .code_end = MEMBER(fake_nmethod, code_end),
    .oop_maps = MEMBER(fake_nmethod, oop_maps),
    .const_flags = offsetof(struct fake_const, flags),
    .pool_source_file = AT(pool.source_file) - AT(pool),
    .symbol_length = offsetof(struct fake_symbol, length),
    .symbol_body = offsetof(struct fake_symbol, body),
    .pc_size = 2 * sizeof(int32_t),
    .pc_scope = sizeof(int32_t),
    .method = MEMBER(fake_nmethod, method),
    .level = MEMBER(fake_nmethod, level),
    .entry_bci = MEMBER(fake_nmethod, entry_bci),
    .metadata = MEMBER(fake_nmethod, metadata),
    .metadata_end = MEMBER(fake_nmethod, scopes),
    .scopes = MEMBER(fake_nmethod, scopes),
    .scopes_end = MEMBER(fake_nmethod, pcs),
    .pcs = MEMBER(fake_nmethod, pcs),
    .pcs_end = MEMBER(fake_nmethod, end),
};

static struct memory memory_of(const struct fake *fake) {
    static int fd = -1;

    if (fd < 0)
        fd = memfd_create("jvm", MFD_CLOEXEC);
    ck_assert_int_eq(pwrite(fd, fake, sizeof(*fake), 0), sizeof(*fake));
    return memory_over(fd);
}

static struct code *read_nmethod(struct hotspot_vm *reader, const struct fake *fake, int id) {
    struct memory memory = memory_of(fake);

    return hotspot_read_compiled(
        reader, &memory,
        &(struct runtime_note){{AT(nmethod), id}, AT(nmethod), .detail = HOTSPOT_MARK_INNERMOST});
}

static struct code *read_compiled(const struct fake *fake) {
    struct hotspot_vm fresh = vm;
    struct code *code = read_nmethod(&fresh, fake, sound.nmethod.id);

    hotspot_known_shrink(&fresh, 0);
    return code;
}

static struct code *read_interpreted(const struct fake *fake) {
    struct memory memory = memory_of(&sound);
    struct runtime_note note = {{AT(methods[0])}, AT(methods[0])};

    hotspot_described_unref(hotspot_describe(&vm, &memory, note.pointer, &note.key[1]));
    memory = memory_of(fake);
    return hotspot_read_interpreted(&vm, &memory, &note);
}

START_TEST(test_inlining) {
    struct code *code = read_compiled(&sound);

    ck_assert_ptr_nonnull(code);
    ck_assert_str_eq(code->owner.name, "p.A.outer()");
    ck_assert_str_eq(code->owner.script, "p/A.java");
    ck_assert_str_eq(code->variant, "C2");
    ck_assert_uint_eq(describe_at(code, 3).inlinee, 0);
    ck_assert_uint_eq(describe_at(code, 19).inlinee, 1);
    ck_assert_uint_eq(describe_at(code, 19).line, 39);
    ck_assert_str_eq(code->inlinees[0].owner.name, "p.A.inner()");
    ck_assert_uint_eq(code->inlinees[0].call_line, 41);
    ck_assert_uint_eq(describe_at(code, 20).inlinee, 0);
    ck_assert_uint_eq(describe_at(code, 20).line, 41);
    ck_assert_uint_eq(describe_at(code, 30).line, 0);
    ck_assert_uint_eq(code->start, AT(code));
    ck_assert_uint_eq(code->size, sizeof(sound.code));
    ck_assert_uint_eq(code->n_remarks, 0);
    code_unref(code);
}
END_TEST

START_TEST(test_a_caller_is_read_in_part) {
    struct fake fake = sound;
    struct hotspot_vm reader = vm;

    fake.oop_maps = 2;

    struct code *whole = read_compiled(&fake);
    struct memory memory = memory_of(&fake);
    struct code *part = hotspot_read_compiled(
        &reader, &memory, &(struct runtime_note){{AT(nmethod), 7}, AT(nmethod)});
    ck_assert(part->partial && !whole->partial);
    ck_assert_uint_eq(describe_at(part, 19).inlinee, 1);
    ck_assert_uint_eq(describe_at(part, 19).line, 39);
    ck_assert_uint_eq(describe_at(part, 29).line, 41);
    code_unref(part);
    code_unref(whole);
    hotspot_known_shrink(&reader, 0);
}
END_TEST

#define NOP "\x90"
#define POLL "\x41\x85\x02"
#define CALL "\xe8\0\0\0\0"

/* A loop whose poll lies before its body, a call, a return, and then the loop's slow path. */
START_TEST(test_instructions_have_the_line_that_they_run_into) {
    static const uint8_t bytes[] =
        NOP NOP POLL NOP "\x74\x0a" NOP "\x7c\xf7" CALL NOP "\xc3" NOP "\xeb\xf3";
    const char *expected = "01111111112222229911";
    const struct code_line known[] = {{2, 1}, {16, 2}};
    g_autoptr(GArray) marks = g_array_new(FALSE, FALSE, sizeof(struct code_line));
    g_autoptr(GArray) lines = g_array_new(FALSE, TRUE, sizeof(struct code_line));

    hotspot_spread_marks(bytes, 1, sizeof(bytes) - 1, g_array_append_vals(marks, known, 2), 9,
                         g_array_set_size(lines, 1));

    struct code code = {.lines = (void *)lines->data, .n_lines = lines->len};
    for (size_t at = 0; expected[at]; at++)
        ck_assert_uint_eq(describe_at(&code, at).line, expected[at] - '0');
}
END_TEST

static void assert_remark(const struct code *code, size_t index, enum profile_remark kind,
                          const char *reason, uint32_t total) {
    ck_assert_uint_gt(code->n_remarks, index);
    ck_assert_uint_eq(code->remarks[index].kind, kind);
    ck_assert_str_eq(code->remarks[index].reason, reason);
    ck_assert_uint_eq(code->remarks[index].total, total);
}

START_TEST(test_remarks) {
    struct fake fake = sound;

    fake.methods[0].state = HOTSPOT_QUEUED | HOTSPOT_NO_C2;
    fake.methods[0].data = AT(data);
    fake.data = (struct fake_data){AT(methods[0]), 310, 45, {0, 3, UINT8_MAX, 9}};

    struct code *code = read_interpreted(&fake);
    assert_remark(code, 0, PROFILE_REMARK_NOT_OPTIMIZABLE, "not compilable by C2", 1);
    assert_remark(code, 1, PROFILE_REMARK_WAITING, "queued for compilation", 1);
    assert_remark(code, 2, PROFILE_REMARK_DEOPTIMIZED, "null_check", 3);
    assert_remark(code, 3, PROFILE_REMARK_DEOPTIMIZED, "range_check", 300);
    assert_remark(code, 4, PROFILE_REMARK_DEOPTIMIZED, "in inlined code, or invalidated", 7);
    code_unref(code);

    fake.data.method = AT(methods[1]);
    code = read_interpreted(&fake);
    ck_assert_uint_eq(code->n_remarks, 2);
    code_unref(code);
}
END_TEST

START_TEST(test_what_has_been_replaced_has_no_name) {
    struct fake freed = sound, reused = sound, looping = sound, renamed = sound;
    struct fake redefined = sound;
    struct code *code = read_interpreted(&sound);

    ck_assert_str_eq(code->owner.name, "p.A.outer()");
    code_unref(code);
    freed.used = 0;
    reused.nmethod.id++;
    looping.scopes[1] = 4;
    renamed.symbols[0] = (struct fake_symbol){1 << 16, 3, "p/B"};
    redefined.methods[0].lines[2] += 2;
    ck_assert_ptr_null(read_interpreted(&redefined));
    ck_assert_ptr_null(read_compiled(&freed));
    ck_assert_ptr_null(read_compiled(&reused));
    ck_assert_ptr_null(read_compiled(&looping));
    ck_assert_ptr_null(read_interpreted(&renamed));
}
END_TEST

static void assert_inlinee(struct hotspot_vm *reader, const struct fake *fake, const char *name) {
    struct code *code = read_nmethod(reader, fake, fake->nmethod.id);

    ck_assert_str_eq(code->inlinees[0].owner.name, name);
    code_unref(code);
}

START_TEST(test_a_method_is_known_only_while_its_witness_lives) {
    struct hotspot_vm reader = vm;
    struct fake fake = sound;

    assert_inlinee(&reader, &fake, "p.A.inner()");
    /* No JVM does this under a live nmethod, so it shows that the method is not read again. */
    fake.symbols[2] = (struct fake_symbol){0, 5, "other"};
    assert_inlinee(&reader, &fake, "p.A.inner()");
    fake.nmethod.id++;
    assert_inlinee(&reader, &fake, "p.A.other()");
    ck_assert_uint_gt(hotspot_known_shrink(&reader, SIZE_MAX), 0);
    ck_assert_uint_eq(hotspot_known_shrink(&reader, 0), 0);
}
END_TEST

START_TEST(test_damaged_memory_gives_sound_code_or_none) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);

    for (int round = 0; round < 3000; round++) {
        struct fake fake = sound;

        /* Then its lines come from its instructions. */
        fake.oop_maps = round % 3 ? 0 : 2;
        for (size_t i = 0; i < sizeof(fake.code); i++)
            fake.code[i] = g_rand_int(random);
        for (int i = 0; i <= round % 4; i++)
            ((uint8_t *)&fake)[g_rand_int(random) % sizeof(fake)] = g_rand_int(random);

        struct code *code = round % 2 ? read_compiled(&fake) : read_interpreted(&fake);
        for (size_t i = 0; code && i < code->n_lines; i++) {
            ck_assert_uint_le(code->lines[i].inlinee, code->n_inlinees);
            ck_assert(i == 0 || code->lines[i - 1].offset <= code->lines[i].offset);
        }
        for (size_t i = 0; code && i < code->n_inlinees; i++)
            ck_assert_uint_le(code->inlinees[i].parent, i);
        code_unref(code);
    }
}
END_TEST

START_TEST(test_open_waits_for_tables_and_refuses_without) {
    struct hotspot_facts facts = {0};
    struct hotspot_vm opened = {0};
    struct memory memory = memory_of(&(struct fake){0});
    const char *problem = NULL;

    ck_assert_int_eq(hotspot_vm_open(&facts, 0, &memory, &opened, &problem), -ENOTSUP);
    ck_assert_ptr_nonnull(problem);
    facts.fields.stride = facts.types.stride = sizeof(uint64_t);
    ck_assert_int_eq(hotspot_vm_open(&facts, 0, &memory, &opened, &problem), -EAGAIN);
}
END_TEST

void unit_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, test_names, 0, G_N_ELEMENTS(names));
    tcase_add_test(tests, test_numbers_differ_by_version);
    tcase_add_test(tests, test_line_table);
    tcase_add_test(tests, test_inlining);
    tcase_add_test(tests, test_a_caller_is_read_in_part);
    tcase_add_test(tests, test_a_method_is_known_only_while_its_witness_lives);
    if (ARCH_READER(RUNTIME_HOTSPOT) != RUNTIME_NONE) /* its code is x86-64 */
        tcase_add_test(tests, test_instructions_have_the_line_that_they_run_into);
    tcase_add_test(tests, test_remarks);
    tcase_add_test(tests, test_what_has_been_replaced_has_no_name);
    tcase_add_test(tests, test_damaged_memory_gives_sound_code_or_none);
    tcase_add_test(tests, test_open_waits_for_tables_and_refuses_without);
}
