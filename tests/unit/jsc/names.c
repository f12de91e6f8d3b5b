/* The names in JavaScriptCore's jitdump, and the hash that Bun files scripts under. */
#include "daemon/runtime/jsc/jsc.h"
#include "daemon/runtime/jsc/wyhash.h"
#include "tests/unit/unit.h"

static const struct {
    const char *written, *name, *script, *variant;
    enum profile_tier tier;
} names[] = {
    {"JSC-Baseline: hot#DJosDc", "hot", "#DJosDc", "Baseline", PROFILE_TIER_BASELINE},
    {"JSC-DFG: #BM1GiD", NULL, "#BM1GiD", "DFG", PROFILE_TIER_OPTIMIZED},
    {"JSC-FTL: #a: b#DJosDc", "#a: b", "#DJosDc", "FTL", PROFILE_TIER_OPTIMIZED},
    {"JSC-FTL: <eval>#DnXWKy", "(top level)", "#DnXWKy", "FTL", PROFILE_TIER_OPTIMIZED},
    {"JSC-DFG: f", "f", NULL, "DFG", PROFILE_TIER_OPTIMIZED},
    {"JSC-YarrJIT: /a: #bcde/g", "/a: #bcde/g", NULL, "YarrJIT", PROFILE_TIER_REGEXP},
    {"JSC-InlineCache: GetByVal", "InlineCache: GetByVal", NULL, "InlineCache", PROFILE_TIER_STUB},
    {"JSC-FTLThunk: unspecified", "FTLThunk: unspecified", NULL, "Thunk", PROFILE_TIER_STUB},
    {"JSC-WasmOMG: add", "WasmOMG: add", NULL, "WasmOMG", PROFILE_TIER_OPTIMIZED},
};

START_TEST(a_name_is_taken_apart) {
    struct code *code = code_new();

    ck_assert(runtime_parse_name(names[_i].written, strlen(names[_i].written), code));
    ck_assert_pstr_eq(code->owner.name, names[_i].name);
    ck_assert_pstr_eq(code->owner.script, names[_i].script);
    ck_assert_str_eq(code->variant, names[_i].variant);
    ck_assert_int_eq(code->tier, names[_i].tier);
    code_unref(code);
}

START_TEST(a_name_that_is_cut_is_not_read_past_its_end) {
    const char *whole = names[_i].written;

    for (size_t length = 1; length < strlen(whole); length++) {
        g_autofree char *cut = g_memdup2(whole, length);
        struct code *code = code_new();

        ck_assert_int_eq(jsc_parse_name(cut, length, code), !!memmem(cut, length, ": ", 2));
        code_unref(code);
    }
}

/* What Bun.hash.wyhash() gives for so many letters of the alphabet, over and over. */
START_TEST(the_hash_is_the_one_that_bun_has) {
    static const uint64_t known[][2] = {
        {0, 0x409638ee2bde459},   {3, 0x2a4f1d7cb516c72},   {7, 0xb2ee217b5e96926c},
        {16, 0xcfcc03b35e1ecf15}, {17, 0xbb324a4c7dc9229b}, {48, 0x9e97ee1d5db2e2ca},
        {49, 0xa9c01f347e69478b}, {97, 0xcfd579c15ed45421}, {150, 0xf9d2df8341b9e06e}};
    char text[150];

    for (size_t i = 0; i < sizeof(text); i++)
        text[i] = (char)('a' + i % 26);
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        ck_assert_uint_eq(wyhash(text, known[i][0]), known[i][1]);
}

void unit_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_name_is_taken_apart, 0, G_N_ELEMENTS(names));
    tcase_add_loop_test(tests, a_name_that_is_cut_is_not_read_past_its_end, 0, G_N_ELEMENTS(names));
    tcase_add_test(tests, the_hash_is_the_one_that_bun_has);
}
