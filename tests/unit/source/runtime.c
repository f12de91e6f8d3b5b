#include "daemon/codemap/event.h"
#include "daemon/runtime/v8/v8.h"
#include "lib/profile/vocabulary.h"
#include "tests/unit/unit.h"

/* The name is copied without its NUL, so that a sanitizer sees any read beyond it. */
static struct code *parse(const char *name, size_t length, const struct runtime **runtime) {
    g_autofree char *exact = g_malloc(MAX(length, 1));
    struct code *code = code_new();

    memcpy(exact, name, length);
    *runtime = runtime_parse_name(exact, length, code);
    return code;
}

static const char *const v8_names[][2] = {
    {"JS:~f /a.js:2:13", "f|/a.js|2:13|interpreted Ignition"},
    {"JS:f /a.js:2:13", "f|/a.js|2:13|interpreted Ignition"},
    {"JS:^f /a.js:2:13", "f|/a.js|2:13|baseline Sparkplug"},
    {"JS:+f /a.js:2:13", "f|/a.js|2:13|optimized Maglev"},
    {"JS:+'f /a.js:2:13", "f|/a.js|2:13|optimized Maglev"},
    {"JS:*'f /a.js:2:13", "f|/a.js|2:13|optimized TurboFan"},
    {"JS:o+'f /a.js:2:13", "f|/a.js|2:13|optimized Maglev OSR"},
    {"JS:o*f /a.js:2:13", "f|/a.js|2:13|optimized TurboFan OSR"},
    {"JS:open /a.js:2:13", "open|/a.js|2:13|interpreted Ignition"},
    {"JS:~*x /a.js:2:13", "*x|/a.js|2:13|interpreted Ignition"},
    {"LazyCompile:*f /a.js:2", "f|/a.js|2:0|optimized TurboFan"},
    {"Function:^f node:fs:2", "f|node:fs|2:0|baseline Sparkplug"},
    {"JS:^get p /my dir/a.js:2:78", "get p|/my dir/a.js|2:78|baseline Sparkplug"},
    {"JS:^GET /users /a:b/c d.js:2:7", "GET /users|/a:b/c d.js|2:7|baseline Sparkplug"},
    {"JS:^a: b node:internal/x:2:7", "a: b|node:internal/x|2:7|baseline Sparkplug"},
    {"JS:^f file:///a b.mjs:2:7", "f|file:///a b.mjs|2:7|baseline Sparkplug"},
    {"JS:^f http://h:80/a.js:2:7", "f|http://h:80/a.js|2:7|baseline Sparkplug"},
    {"JS:^get p [eval]:2:7", "get p|[eval]|2:7|baseline Sparkplug"},
    {"JS:^ my a.js:2:7", "|my a.js|2:7|baseline Sparkplug"},
    {"JS:^a /b :2:7", "a /b||2:7|baseline Sparkplug"},
    {"Eval:~ :1:1", "||1:1|interpreted Ignition"},
    {"Script:~ /a.js:1:1", "(top level)|/a.js|1:1|interpreted Ignition"},
    {"JS:o* /a.js:1:1", "(top level)|/a.js|1:1|optimized TurboFan OSR"},
    {"JS:~ /a.js:1:2", "|/a.js|1:2|interpreted Ignition"},
    {"JS:~f /a.js:1:1", "f|/a.js|1:1|interpreted Ignition"},
    {"JS:wasm-function[3]-3-liftoff", "wasm-function[3]||0:0|baseline Liftoff"},
    {"Function:add-3-turbofan", "add||0:0|optimized TurboFan"},
    {"RegExp:a+ b:1:2", "/a+ b:1:2/||0:0|regexp "},
    {"RegExp.> src: 'it's' flags: 'gi'", "/it's/gi||0:0|regexp "},
    {"RegExp.< src: 'a' flags: ''", "/a/||0:0|regexp "},
    {"RegExp.< src: 'cut (short", "/cut (short/||0:0|regexp "},
    {"Builtin:ArrayMap", "Builtin:ArrayMap||0:0|stub "},
    {"BytecodeHandler:Add.Wide", "BytecodeHandler:Add.Wide||0:0|stub "},
    {"Stub:js-to-wasm::i", "Stub:js-to-wasm::i||0:0|stub "},
};

START_TEST(v8_names_become_owner_and_tier) {
    const struct runtime *runtime;
    struct code *code = parse(v8_names[_i][0], strlen(v8_names[_i][0]), &runtime);
    g_autofree char *parsed =
        g_strdup_printf("%s|%s|%u:%u|%s %s%s", code->owner.name ?: "", code->owner.script ?: "",
                        code->owner.line, code->owner.column, profile_tier_names[code->tier],
                        code->variant ?: "", code->osr ? " OSR" : "");

    ck_assert_str_eq(runtime->name, "V8");
    ck_assert_str_eq(parsed, v8_names[_i][1]);
    code_unref(code);
}

static const char *const patterned_names[][2] = {
    {"$lists:map/2", "Erlang|lists:map/2||0|optimized"},
    {"lists:map/2-CodeInfoPrologue", "Erlang|lists:map/2||0|optimized"},
    {"$'Elixir.Enum':'-map/2-lists^map/1-0-'/2",
     "Erlang|'Elixir.Enum':'-map/2-lists^map/1-0-'/2||0|optimized"},
    {"$global::garbage_collect", "Erlang|global::garbage_collect||0|stub"},
    {"lists::codeFooter", "Erlang|lists::codeFooter||0|stub"},
    {"julia_run_2_rounds_28", "Julia|run_2_rounds||0|optimized"},
    {"japi1_#f#3_7", "Julia|#f#3||0|optimized"},
    {"jfptr_f_29", "Julia|jfptr_f||0|stub"},
    {"TRACE-5$App\\Split::burn$27", "PHP|App\\Split::burn||0|optimized"},
    {"TRACE-1$/a $b.php$3", "PHP|/a $b.php||0|optimized"},
    {"JIT$burn", "PHP|burn||0|optimized"},
    {"JIT$$exception_handler", "PHP|JIT$$exception_handler||0|stub"},
    {"[JIT] block in f@/a@1/b c.rb:12", "Ruby|block in f|/a@1/b c.rb|12|optimized"},
    {"[JIT] -@@a.rb:1", "Ruby|-@|a.rb|1|optimized"},
    {"[JIT] \xff@<internal:array>:9", "Ruby|\xff|<internal:array>|9|optimized"},
    {"List`1<int, long>:.ctor (int)", "Mono|List`1<int, long>:.ctor (int)||0|optimized"},
    {"A:Get<int, long> (int)", "Mono|A:Get<int, long> (int)||0|optimized"},
    {"(wrapper alloc) object:New ()", "Mono|(wrapper alloc) object:New ()||0|stub"},
};

START_TEST(patterns_take_names_apart) {
    const struct runtime *runtime;
    struct code *code = parse(patterned_names[_i][0], strlen(patterned_names[_i][0]), &runtime);
    g_autofree char *parsed =
        g_strdup_printf("%s|%s|%s|%u|%s", runtime ? runtime->name : "", code->owner.name,
                        code->owner.script ?: "", code->owner.line, profile_tier_names[code->tier]);

    ck_assert_str_eq(parsed, patterned_names[_i][1]);
    code_unref(code);
}

static const char *const other_names[] = {
    "",
    "main",
    "toy:opt sum (sum.toy:1)",
    "JS:",
    "JS:hello",
    "JS:f:1:2",
    "Function: add",
    "Script:run(int)",
    "Stub::run()",
    "Handler:Run it",
    "RegExp::exec",
    "py::f:/a.py",
    "julia_main",
    "TRACE-$f$1",
    "[JIT] f",
    "a::b (int)",
    "http://host/1",
    "void Main.run(int)",
    "f /a.js:2:13",
    "JS:f /a.js:99999999999",
};

START_TEST(other_names_stay_whole) {
    const struct runtime *runtime;
    struct code *code = parse(other_names[_i], strlen(other_names[_i]), &runtime);

    ck_assert_ptr_null(runtime);
    ck_assert_str_eq(code->owner.name, other_names[_i]);
    ck_assert(!code->owner.script && !code->variant && code->tier == PROFILE_TIER_JIT);
    code_unref(code);
}

START_TEST(a_name_cut_anywhere_is_parsed_or_kept) {
    const char *name = v8_names[_i][0];

    for (size_t length = 0; length < strlen(name); length++) {
        const struct runtime *runtime;
        struct code *code = parse(name, length, &runtime);

        ck_assert(runtime ? code->tier != PROFILE_TIER_JIT : strlen(code->owner.name) == length);
        code_unref(code);
    }
}

static bool read_nothing(const struct runtime_probe *probe, const char *symbol, void *data,
                         size_t size) {
    return false;
}

static const char *no_string(const struct runtime_probe *probe, const char *symbol) {
    return NULL;
}

static struct cursor no_section(const struct runtime_probe *probe, const char *name,
                                uint64_t *address) {
    return (struct cursor){.failed = true};
}

START_TEST(a_binary_that_does_not_tell_has_no_version) {
    const struct runtime_probe probe = {read_nothing, no_string, .stamp = no_string,
                                        .section = no_section};

    for (size_t i = 0; i < n_runtimes; i++) {
        char version[32] = "";

        if (runtimes[i]->version)
            runtimes[i]->version(&probe, version, sizeof(version));
        ck_assert_str_eq(version, "");
    }
}

static void *intern_and_release(void *unused) {
    bool intact = true;

    for (int i = 0; i < 300000; i++) {
        char *string = code_string("shared", strlen("shared"));

        intact &= strcmp(string, "shared") == 0;
        code_string_release(string);
    }
    return GINT_TO_POINTER(intact);
}

START_TEST(two_threads_share_a_string) {
    g_log_set_always_fatal(G_LOG_LEVEL_CRITICAL);
    GThread *thread = g_thread_new(NULL, intern_and_release, NULL);

    ck_assert(intern_and_release(NULL));
    ck_assert(g_thread_join(thread));
}

void unit_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, v8_names_become_owner_and_tier, 0, G_N_ELEMENTS(v8_names));
    tcase_add_loop_test(tests, patterns_take_names_apart, 0, G_N_ELEMENTS(patterned_names));
    tcase_add_loop_test(tests, other_names_stay_whole, 0, G_N_ELEMENTS(other_names));
    tcase_add_loop_test(tests, a_name_cut_anywhere_is_parsed_or_kept, 0, G_N_ELEMENTS(v8_names));
    tcase_add_test(tests, a_binary_that_does_not_tell_has_no_version);
    tcase_add_test(tests, two_threads_share_a_string);
}
