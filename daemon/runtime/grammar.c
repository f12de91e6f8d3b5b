#include "daemon/runtime/grammar.h"

#include <stdlib.h>
#include <string.h>

static GRegex *compiled(const struct grammar_rule *rule) {
    static GMutex lock;
    static GHashTable *by_rule;
    g_autoptr(GMutexLocker) held = g_mutex_locker_new(&lock);

    by_rule = by_rule ?: g_hash_table_new(NULL, NULL);

    GRegex *regex = g_hash_table_lookup(by_rule, rule);
    if (!regex) {
        regex =
            g_regex_new(rule->pattern, G_REGEX_RAW | G_REGEX_ANCHORED | G_REGEX_DOTALL, 0, NULL);
        g_hash_table_insert(by_rule, (void *)rule, regex);
    }
    return regex;
}

static char *group(const GMatchInfo *match, const char *name) {
    int start = 0, end = 0;

    if (!g_match_info_fetch_named_pos(match, name, &start, &end) || start >= end)
        return NULL;
    return code_string(g_match_info_get_string(match) + start, (size_t)(end - start));
}

static bool apply(const struct grammar_rule *rule, const char *name, size_t length,
                  struct code *code) {
    g_autoptr(GMatchInfo) match = NULL;

    if (!memmem(name, length, rule->clue, strlen(rule->clue)) ||
        !g_regex_match_full(compiled(rule), name, (gssize)length, 0, 0, &match, NULL))
        return false;

    g_autofree char *line = g_match_info_fetch_named(match, "line");
    code->owner = (struct code_owner){group(match, "name"), group(match, "script"),
                                      (uint32_t)strtoul(line ?: "", NULL, 10)};
    code->tier = (uint8_t)rule->tier;
    code->variant = rule->variant ? code_string(rule->variant, strlen(rule->variant)) : NULL;
    return true;
}

bool grammar_parse(const struct grammar_rule rules[GRAMMAR_RULES_MAX], const char *name,
                   size_t length, struct code *code) {
    for (size_t i = 0; i < GRAMMAR_RULES_MAX && rules[i].pattern; i++)
        if (apply(&rules[i], name, length, code))
            return true;
    return false;
}
