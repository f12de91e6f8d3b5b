/*
 * The names in JavaScriptCore's jitdump are a kind of code and a text, with nothing escaped:
 *
 *     JSC-DFG: render#DJosDc                  a function, and a hash of its source
 *     JSC-YarrJIT: /a+/g
 *     JSC-InlineCache: GetById Load handler
 *     JSC-Thunk: charCodeAt
 */
#include "daemon/runtime/jsc/jsc.h"

#define PREFIX "JSC-"
#define SEPARATOR ": "
#define HASH_LENGTH 7 /* with its # */

static const struct {
    enum profile_tier tier;
    const char *variant;
} tiers[JSC_KINDS] = {
    [JSC_STUB] = {PROFILE_TIER_STUB},
    [JSC_REGEXP] = {PROFILE_TIER_REGEXP, "YarrJIT"},
    [JSC_LLINT] = {PROFILE_TIER_INTERPRETED, "LLInt"},
    [JSC_BASELINE] = {PROFILE_TIER_BASELINE, "Baseline"},
    [JSC_DFG] = {PROFILE_TIER_OPTIMIZED, "DFG"},
    [JSC_FTL] = {PROFILE_TIER_OPTIMIZED, "FTL"},
};

void jsc_set_tier(struct code *code, enum jsc_kind kind) {
    code->tier = (uint8_t)tiers[kind].tier;
    if (tiers[kind].variant)
        code->variant = code_string(tiers[kind].variant, strlen(tiers[kind].variant));
}

static bool is(const char *text, size_t length, const char *word) {
    return length == strlen(word) && memcmp(text, word, length) == 0;
}

/* With no script to go by, only the hash tells two functions of one name apart. */
static struct code_owner function_owner(const char *text, size_t length) {
    struct code_owner owner = {0};

    if (length >= HASH_LENGTH && text[length - HASH_LENGTH] == '#') {
        length -= HASH_LENGTH;
        owner.script = code_string(text + length, HASH_LENGTH);
    }
    if (is(text, length, "<global>") || is(text, length, "<module>") || is(text, length, "<eval>"))
        owner.name = code_string(JSC_TOP_LEVEL, strlen(JSC_TOP_LEVEL));
    else if (length)
        owner.name = code_string(text, length);
    return owner;
}

static void describe_other(struct code *code, const char *tag, size_t tag_length, size_t length) {
    const char *variant = is(tag, tag_length, "InlineCache") ? "InlineCache" : "Thunk";

    code->owner.name = code_string(tag, length);
    code->tier = PROFILE_TIER_STUB;
    if (is(tag, tag_length, "WasmBBQ") || is(tag, tag_length, "WasmOMG")) {
        code->tier =
            is(tag, tag_length, "WasmBBQ") ? PROFILE_TIER_BASELINE : PROFILE_TIER_OPTIMIZED;
        code->variant = code_string(tag, tag_length);
    } else {
        code->variant = code_string(variant, strlen(variant));
    }
}

bool jsc_parse_name(const char *name, size_t length, struct code *code) {
    if (length < strlen(PREFIX) || memcmp(name, PREFIX, strlen(PREFIX)) != 0)
        return false;

    const char *tag = name + strlen(PREFIX);
    const char *end = name + length;
    const char *separator = memmem(tag, (size_t)(end - tag), SEPARATOR, strlen(SEPARATOR));
    if (!separator)
        return false;

    const char *text = separator + strlen(SEPARATOR);
    size_t tag_length = (size_t)(separator - tag);
    for (enum jsc_kind kind = JSC_REGEXP; kind < JSC_KINDS; kind++) {
        if (!is(tag, tag_length, tiers[kind].variant))
            continue;
        jsc_set_tier(code, kind);
        if (kind == JSC_REGEXP)
            code->owner.name = code_string(text, (size_t)(end - text));
        else
            code->owner = function_owner(text, (size_t)(end - text));
        return true;
    }
    describe_other(code, tag, tag_length, (size_t)(end - tag));
    return true;
}
