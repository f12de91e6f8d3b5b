/*
 * CoreCLR's names:
 *
 *   instance bool [Assembly] Some.Type::Method(class [Other]Other.Type,int32)[OptimizedTier1]
 *   stub<12> GenerateResolveStub<Kind>
 */
#include <string.h>

#include "daemon/codemap/event.h"
#include "daemon/runtime/dotnet/dotnet.h"
#include "lib/profile/vocabulary.h"

static const struct tier {
    const char *variant;
    enum profile_tier tier;
    bool osr;
} tiers[] = {
    {"PreJIT", PROFILE_TIER_BASELINE},
    {"PreJit-cold", PROFILE_TIER_BASELINE},
    {"QuickJitted", PROFILE_TIER_BASELINE},
    {"MinOptJitted", PROFILE_TIER_BASELINE},
    {"InstrumentedTier", PROFILE_TIER_BASELINE},
    {"InstrumentedTierOptimized", PROFILE_TIER_OPTIMIZED},
    {"Optimized", PROFILE_TIER_OPTIMIZED},
    {"OptimizedTier1", PROFILE_TIER_OPTIMIZED},
    {"OptimizedTier1OSR", PROFILE_TIER_OPTIMIZED, true},
    {"Unknown", PROFILE_TIER_JIT},
};

static const char *find(const char *text, const char *end, const char *wanted) {
    return memmem(text, (size_t)(end - text), wanted, strlen(wanted));
}

static bool take(const char **text, const char *end, const char *prefix) {
    size_t length = strlen(prefix);
    bool found = (size_t)(end - *text) >= length && memcmp(*text, prefix, length) == 0;

    *text += found ? length : 0;
    return found;
}

/* Moves *end back to just after the parameters. */
static const struct tier *take_tier(const char *text, const char **end) {
    const char *bracket = memrchr(text, '[', (size_t)(*end - text));

    if (!bracket || bracket == text || bracket[-1] != ')' || (*end)[-1] != ']')
        return NULL;
    for (size_t i = 0; i < G_N_ELEMENTS(tiers); i++) {
        const char *rest = bracket + 1;

        if (take(&rest, *end, tiers[i].variant) && rest + 1 == *end) {
            *end = bracket;
            return &tiers[i];
        }
    }
    return NULL;
}

/* The method's assembly has a blank on both sides. That of a type in the result has none after. */
static const char *find_assembly(const char *text, const char *end, const char **close) {
    while ((text = find(text, end, " [")) && (*close = find(text, end, "]"))) {
        if (*close + 1 < end && (*close)[1] == ' ')
            return text + strlen(" [");
        text = *close;
    }
    return NULL;
}

/* Leaves out what kind of type each is, and which assembly it is from. */
static void append_types(GString *out, const char *text, const char *end) {
    for (bool starts_type = true; text < end; starts_type = strchr("(,< ", text[-1])) {
        if (starts_type && (take(&text, end, "class ") || take(&text, end, "valuetype ")) &&
            take(&text, end, "["))
            text = (find(text, end, "]") ?: end - 1) + 1;
        if (text < end)
            g_string_append_c(out, *text++);
    }
}

static bool parse_method(const char *text, const char *end, struct code *code) {
    const struct tier *tier = take_tier(text, &end);
    const char *close = NULL;
    const char *assembly = tier ? find_assembly(text, end, &close) : NULL;
    const char *method = assembly ? find(close, end, "::") : NULL;

    if (!method)
        return false;

    g_autoptr(GString) name = g_string_new(NULL);
    append_types(name, close + strlen("] "), end);
    /* Only conversions are overloaded by their result. */
    if (take(&method, end, "::op_Implicit(") || take(&method, end, "::op_Explicit(")) {
        g_string_append(name, " to ");
        append_types(name, text, assembly - strlen(" ["));
    }
    code->owner.name = code_string(name->str, name->len);
    code->owner.script = code_string(assembly, (size_t)(close - assembly));
    code->variant = code_string(tier->variant, strlen(tier->variant));
    code->tier = (uint8_t)tier->tier;
    code->osr = tier->osr;
    code->transient = g_str_has_prefix(name->str, "dynamicClass::");
    code->permanent = !code->transient;
    return true;
}

static const char *skip_word(const char *text, const char *end) {
    while (text < end && (g_ascii_isalnum(*text) || *text == '_' || *text == ':'))
        text++;
    return text;
}

/* Without their serial numbers, the stubs of one kind are one owner. */
static bool parse_stub(const char *text, const char *end, struct code *code) {
    if (!take(&text, end, "stub"))
        return false;
    if (take(&text, end, "<")) {
        text = skip_word(text, end);
        take(&text, end, ">");
    }
    if (!take(&text, end, " "))
        return false;

    const char *kind = skip_word(text, end);
    if (kind == text || !take(&kind, end, "<") || end[-1] != '>')
        return false;

    g_autoptr(GString) name = g_string_append_len(g_string_new("stub "), text, end - text);
    code->owner.name = code_string(name->str, name->len);
    code->tier = PROFILE_TIER_STUB;
    return true;
}

bool dotnet_parse_name(const char *name, size_t length, struct code *code) {
    return parse_method(name, name + length, code) || parse_stub(name, name + length, code);
}
