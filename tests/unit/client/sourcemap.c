/* The decoder of source maps, their URLs, and what is read from a script's text. */
#include "client/sourcemap/script.h"
#include "client/sourcemap/url.h"
#include "tests/unit/unit.h"

#define PLAIN(mappings)                                                                            \
    "{'version':3,'sources':['a',null,'b'],'names':['n'],'mappings':'" mappings "'}"
#define SECTION(line, column, map)                                                                 \
    "{'offset':{'line':" #line ",'column':" #column "},'map':" map "}"
#define INDEX                                                                                      \
    "{'version':3,'sections':[" SECTION(0, 0, PLAIN("AAAA")) "," SECTION(0, 9,                     \
                                                                         PLAIN("CECAA;CAAC")) "]}"

static const struct {
    const char *json; /* with ' for " */
    struct position at;
    const char *found;
} lookups[] = {
    {PLAIN("AAAA,gBAgBEA"), {0, 15}, "a 0:0 "},
    {PLAIN("AAAA,gBAgBEA"), {0, 16}, "a 16:2 n"},
    {PLAIN("AAEA;;EEDC"), {2, 2}, "b 1:1 "},
    {PLAIN("AAEA;;EEDC"), {2, 1}, "nothing"},
    {PLAIN("AAAA,E"), {0, 2}, "nothing"},
    {PLAIN("ACAA"), {0, 0}, "nothing"},
    {PLAIN("IACA,FACA"), {0, 3}, "a 2:0 "},
    {PLAIN("AAAA,+\\/AACA"), {0, 511}, "a 1:0 "},
    {"\xef\xbb\xbf)]}'\r\n" PLAIN("AAAA") "\r\n", {0, 0}, "a 0:0 "},
    {"{ 'sourcesContent' : ['\\ud800\\'}\\\\', {'x': []}], 'mappings': 'AAAA', 'sourceRoot': null,"
     " 'sources': [ '\\u0061' ], 'version': 3 }",
     {0, 0},
     "a 0:0 "},
    {INDEX, {0, 8}, "a 0:0 "},
    {INDEX, {0, 9}, "nothing"},
    {INDEX, {0, 10}, "b 1:0 n"},
    {INDEX, {1, 1}, "b 1:1 "},
    {PLAIN("AA"), {0}, "invalid"},
    {PLAIN("AAAAAA"), {0}, "invalid"},
    {PLAIN("AGAA"), {0}, "invalid"},
    {PLAIN("AAAAC"), {0}, "invalid"},
    {PLAIN("AADA"), {0}, "invalid"},
    {PLAIN("AAAg"), {0}, "invalid"},
    {PLAIN("AAAggggggggA"), {0}, "invalid"},
    {"{'version':2,'sources':['a'],'mappings':'AAAA'}", {0}, "invalid"},
    {"{'version':3,'sources':['a']}", {0}, "invalid"},
};

START_TEST(positions_are_looked_up) {
    g_autofree char *json = g_strdelimit(g_strdup(lookups[_i].json), "'", '"');
    struct map *map = map_parse(json, strlen(json));
    struct mapped at;
    g_autofree char *found = !map ? g_strdup("invalid")
                             : !map_find(map, lookups[_i].at, &at)
                                 ? g_strdup("nothing")
                                 : g_strdup_printf("%s %u:%u %s", at.source, at.original.line,
                                                   at.original.column, at.name ?: "");

    ck_assert_str_eq(found, lookups[_i].found);
    map_free(map);
}

START_TEST(a_map_cut_short_is_invalid) {
    g_autofree char *json = g_strdelimit(g_strdup(INDEX), "'", '"');

    for (size_t size = 0; size < strlen(json); size++) {
        g_autofree char *part = g_memdup2(json, size);

        ck_assert_ptr_null(map_parse(part, size));
    }
}

static const char *const sources[][3] = {
    {"", "../src/a%20b.ts", "/app/src/a b.ts"},
    {"/top", "100%.ts", "/top/100%.ts"},
    {"x", "file:///a.ts", "/a.ts"},
    {"", "webpack://app/./src/a.ts", "app/src/a.ts"},
    {"webpack:///", "./src/a.ts", "src/a.ts"},
};

START_TEST(sources_are_resolved) {
    g_autofree char *name = url_of_source(sources[_i][0], sources[_i][1], "/app/dist/a.js.map");

    ck_assert_str_eq(name, sources[_i][2]);
}

static const char *const links[][2] = {
    {"f()\r\n//# sourceMappingURL=a.map\r\n//# debugId=1\r\n\r\n", "a.map"},
    {"f();/*@ sourceMappingURL=a.map */", "a.map"},
    {"//# sourceMappingURL=a.map\nf()", NULL},
    {"f('//# sourceMappingURL=a.map')", NULL},
    {"", NULL},
};

START_TEST(only_a_final_comment_links) {
    g_autofree char *text = g_strdup(links[_i][0]);
    size_t size = strlen(text);
    const char *url = script_cut_link(text, &size);

    ck_assert_pstr_eq(url, links[_i][1]);
}

static const struct {
    const char *text;
    struct position at;
    int column; /* of the name e, or -1 */
} heads[] = {
    {"function e(n){}", {0, 10}, 9},
    {"x\r\n'\xf0\x9f\x98\x80';e=async function(){}", {1, 21}, 5},
    {"e=class extends t{constructor(){}}", {0, 29}, 0},
    {"t=class extends e{constructor(){}}", {0, 29}, -1},
    {"f(e,e=>1)", {0, 4}, -1},
    {"t.e=()=>1", {0, 4}, -1},
    {"e", {3, 1}, -1},
};

START_TEST(a_name_is_the_word_that_declares_the_function) {
    struct script *script = script_new(g_strdup(heads[_i].text), strlen(heads[_i].text));
    uint32_t column;
    int found = script_find_name(script, heads[_i].at, "e", &column) ? (int)column : -1;

    ck_assert_int_eq(found, heads[_i].column);
    script_free(script);
}

void unit_add_tests(TCase *tests) {
    tcase_add_loop_test(tests, positions_are_looked_up, 0, G_N_ELEMENTS(lookups));
    tcase_add_test(tests, a_map_cut_short_is_invalid);
    tcase_add_loop_test(tests, sources_are_resolved, 0, G_N_ELEMENTS(sources));
    tcase_add_loop_test(tests, only_a_final_comment_links, 0, G_N_ELEMENTS(links));
    tcase_add_loop_test(tests, a_name_is_the_word_that_declares_the_function, 0,
                        G_N_ELEMENTS(heads));
}
