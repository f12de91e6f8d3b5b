/* jitprof-annotate and `dump --elf` on stored code: random, damaged, and in great numbers. */
#include <elf.h>

#include "tests/unit/client/fixture.h"
#include "tests/unit/unit.h"

#define ANNOTATE "\"$JITPROF_BUILD_DIR\"/client/jitprof-annotate a --blocks --threshold 0"
#define DUMP "\"$JITPROF_BUILD_DIR\"/client/jitprof-ctl dump a --elf ."

#define SEEDS 2
#define VERSIONS 150
#define BASE UINT64_C(0x7f0000000000)
#define SIZE_LIMIT 200
#define ROWS_LIMIT 12
#define MANY (SHN_LORESERVE + 100)

struct row {
    uint32_t offset, line, inlinee, column;
};

static uint32_t below(GRand *random, uint32_t end) {
    return (uint32_t)g_rand_int_range(random, 0, (int32_t)end);
}

static GVariant *new_owner(GRand *random) {
    static const char *const texts[] = {"f", "g", "", "a.js", "\x1b[2J\xff", "f.2"};

    return g_variant_new("(^ay^ayuu)", texts[below(random, G_N_ELEMENTS(texts))],
                         texts[below(random, G_N_ELEMENTS(texts))], below(random, 50), 1);
}

/* A record that is sound, but for being random bytes. */
static GVariant *new_code(GRand *random, uint64_t address, uint32_t size) {
    uint32_t n_inlinees = below(random, ROWS_LIMIT), n_rows = below(random, ROWS_LIMIT);
    uint8_t bytes[SIZE_LIMIT];
    struct row rows[ROWS_LIMIT];
    GVariantBuilder inlinees, targets;

    for (uint32_t i = 0; i < size; i++)
        bytes[i] = (uint8_t)g_rand_int(random);
    for (uint32_t i = 0, offset = 0; i < n_rows; i++, offset += below(random, 20))
        rows[i] = (struct row){offset, 1 + below(random, 5000), below(random, n_inlinees + 1), i};
    g_variant_builder_init(&inlinees, G_VARIANT_TYPE("a(" PROFILE_OWNER_TYPE "uuu)"));
    g_variant_builder_init(&targets, G_VARIANT_TYPE("a(tay)"));
    for (uint32_t i = 0; i < n_inlinees; i++) {
        g_variant_builder_add(&inlinees, "(*uuu)", new_owner(random), below(random, i + 1), i, 1);
        g_variant_builder_add(&targets, "(t^ay)", address + size + i, "callee");
    }
    return g_variant_ref_sink(g_variant_new(
        "(*y^aybtq****)", new_owner(random), PROFILE_TIER_OPTIMIZED, "", false, address, EM_X86_64,
        g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, bytes, size, 1),
        g_variant_new_fixed_array(G_VARIANT_TYPE("(uuuu)"), rows, n_rows, sizeof(*rows)),
        g_variant_builder_end(&inlinees), g_variant_builder_end(&targets)));
}

/* Much of the damage goes to the end, where the offsets of the members are. */
static GVariant *damage(GRand *random, GVariant *sound) {
    uint32_t size = (uint32_t)g_variant_get_size(sound);
    uint8_t *bytes = g_memdup2(g_variant_get_data(sound), size);

    size -= below(random, 8) ? 0 : below(random, size);
    for (uint32_t n = below(random, 6); n; n--)
        bytes[size - 1 - below(random, below(random, 4) ? size : MIN(size, 16))] =
            below(random, 2) ? UINT8_MAX : (uint8_t)g_rand_int(random);
    return g_variant_ref_sink(
        g_variant_new_from_data(g_variant_get_type(sound), bytes, size, false, g_free, bytes));
}

static void add_versions(uint32_t seed, bool damaged) {
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);

    for (uint64_t version = 1; version <= VERSIONS; version++) {
        uint64_t address = BASE + below(random, SIZE_LIMIT);
        uint32_t size = 1 + below(random, SIZE_LIMIT);
        g_autoptr(GVariant) sound = new_code(random, address, size);
        g_autoptr(GVariant) value = damaged ? damage(random, sound) : g_variant_ref(sound);

        fixture_code(version, address, damaged ? below(random, 2 * size) : 0, value);
    }
}

static const struct ran *succeed(const char *script) {
    const struct ran *ran = fixture_shell(script);

    ck_assert_msg(ran->status == 0 && !strstr(ran->err, "runtime error") &&
                      !strstr(ran->err, "CRITICAL"),
                  "%s: %.2000s", script, ran->err);
    return ran;
}

static void assert_listed(void) {
    json_auto_t *parsed =
        json_loads(succeed(ANNOTATE " --format json")->out, JSON_DECODE_INT_AS_REAL, NULL);
    const json_t *function = json_array_get(json_object_get(parsed, "functions"), 0);

    ck_assert_uint_eq(json_array_size(json_object_get(function, "listings")), VERSIONS);

    const char *text = succeed(ANNOTATE)->out;
    ck_assert(g_utf8_validate(text, -1, NULL) && !strchr(text, '\x1b'));
}

/* Each version has a symbol in a section of code, and no two overlap. */
static void assert_binutils_read(unsigned n_versions) {
    g_auto(GStrv) lines = g_strsplit(succeed("nm -nS jit-7.elf")->out, "\n", -1);
    uint64_t end = 0;

    ck_assert_uint_eq(g_strv_length(lines), n_versions + 1);
    for (unsigned i = 0; i < n_versions; i++) {
        char *rest;
        uint64_t start = g_ascii_strtoull(lines[i], &rest, 16);

        ck_assert_uint_ge(start, end);
        end = start + g_ascii_strtoull(rest, &rest, 16);
        ck_assert_msg(g_str_has_prefix(rest, " T "), "%s", lines[i]);
    }
}

START_TEST(random_code_is_listed_and_written) {
    add_versions(_i, false);
    assert_listed();
    succeed(DUMP);
    assert_binutils_read(VERSIONS);
    ck_assert_str_eq(succeed("readelf --all --debug-dump jit-7.elf >/dev/null")->err, "");
}

START_TEST(damaged_code_is_survived) {
    add_versions(_i, true);
    assert_listed();
    assert_has(succeed(DUMP)->err, "left out");
}

START_TEST(damaged_counts_are_survived) {
    g_autoptr(GRand) random = g_rand_new_with_seed(_i);

    add_versions(_i, false);
    for (uint64_t id = 1; id <= VERSIONS; id++) {
        g_autoptr(GVariant) sound = g_variant_ref_sink(g_variant_new_parsed(
            "@" PROFILE_TALLY_TYPE " (%t, 1, 0, 0, %t, (b'f', b'', 0, 0), 3, b'', [7, 9], "
            "[(0, 0, 4, 2), (1, 4, 9, 1)], [0, 1, 0], b'a\\r\\n\\tb')",
            id, BASE + id));
        g_autoptr(GVariant) value = damage(random, sound);

        fixture_record(PROFILE_RECORD_TALLY, value);
    }
    assert_listed();
    assert_has(succeed(ANNOTATE)->out, "Exact counts of f");
}

/* The same pid, version and address on another host, and in a later process of the first. */
START_TEST(counts_get_the_samples_of_their_own_process) {
    const struct profile_process processes[] = {
        {.pid = 7, .comm = "app", .host = "a"},
        {.pid = 7, .comm = "app", .host = "b"},
        {.pid = 7, .comm = "app", .host = "a", .start_ns = NS_PER_S},
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GVariant) code = new_code(random, BASE, 1);
    g_autoptr(GVariant) counts = g_variant_ref_sink(g_variant_new_parsed(
        "@" PROFILE_TALLY_TYPE
        " (1, 0, 0, 0, %t, (b'f', b'', 0, 0), 3, b'', [7], [(0, 0, 1, 0)], [], b'')",
        BASE));

    for (size_t i = 0; i < G_N_ELEMENTS(processes); i++) {
        fixture_process(processes[i]);
        for (size_t n = 0; n <= i; n++)
            fixture_code(1, BASE, 0, code);
        fixture_record(PROFILE_RECORD_TALLY, counts);
    }

    const char *text = succeed(ANNOTATE " | tr '\\n' ' '")->out;
    assert_has(text, " 1 sample is in it");
    assert_has(text, " 2 samples are in it");
    assert_has(text, " 3 samples are in it");
}

/* More than a symbol's own field can number, and each overlapping a great many others. */
START_TEST(many_versions) {
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GVariant) first = new_code(random, BASE, 1);
    g_autoptr(GVariant) second = new_code(random, BASE + 1, 1);

    for (uint64_t version = 1; version <= MANY; version++)
        fixture_code(version, BASE + version % 2, 0, version % 2 ? second : first);
    succeed(DUMP);
    assert_binutils_read(MANY);
}

void unit_add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, fixture_setup, fixture_teardown);
    tcase_add_loop_test(tests, random_code_is_listed_and_written, 0, SEEDS);
    tcase_add_loop_test(tests, damaged_code_is_survived, 0, SEEDS);
    tcase_add_loop_test(tests, damaged_counts_are_survived, 0, SEEDS);
    tcase_add_test(tests, counts_get_the_samples_of_their_own_process);
    tcase_add_test(tests, many_versions);
}
