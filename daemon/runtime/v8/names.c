/*
 * V8's names are a tag and a text, with nothing escaped:
 *
 *     JS:*'get size /my app/list.js:12:9      tier mark, function, script, line, column
 *     JS:add-3-liftoff                        WebAssembly function, index, compiler
 *     RegExp.> src: 'a+' flags: 'g'
 *     Builtin:ArrayMap
 *
 * The tag of a function says only why it was compiled, and changes from one tier to the next, so it
 * is no part of the owner.
 */
#include "daemon/codemap/event.h"
#include "daemon/runtime/v8/v8.h"
#include "lib/profile/vocabulary.h"

struct text {
    const char *start;
    const char *end;
};

#define LITERAL(string)                                                                            \
    { (string), &(string)[sizeof(string) - 1] }

static size_t length_of(struct text text) {
    return (size_t)(text.end - text.start);
}

static bool has_prefix(struct text text, struct text prefix) {
    return length_of(text) >= length_of(prefix) && *text.start == *prefix.start &&
           memcmp(text.start, prefix.start, length_of(prefix)) == 0;
}

static bool take_prefix(struct text *text, struct text prefix) {
    if (!has_prefix(*text, prefix))
        return false;
    text->start += length_of(prefix);
    return true;
}

static bool take_suffix(struct text *text, struct text suffix) {
    size_t length = length_of(suffix);

    if (length_of(*text) < length || memcmp(text->end - length, suffix.start, length) != 0)
        return false;
    text->end -= length;
    return true;
}

/* Takes `separator` and a decimal number off the end. */
static bool take_number(struct text *text, char separator, uint32_t *number) {
    const char *digit = text->end;
    uint32_t value = 0;

    for (uint32_t scale = 1; scale <= 100000000; scale *= 10) {
        if (digit == text->start || !g_ascii_isdigit(digit[-1]))
            break;
        value += scale * (uint32_t)(*--digit - '0');
    }
    if (digit == text->end || digit == text->start || digit[-1] != separator)
        return false;
    text->end = digit - 1;
    *number = value;
    return true;
}

static char *intern(struct text text) {
    return length_of(text) ? code_string(text.start, length_of(text)) : NULL;
}

struct tier {
    struct text mark;
    struct text variant;
    enum profile_tier tier;
    bool osr;
};

static void set_tier(struct code *code, const struct tier *tier) {
    code->tier = tier->tier;
    code->variant = intern(tier->variant);
    code->osr = tier->osr;
}

static const struct tier *take_tier(struct text *text) {
    static const struct tier tiers[] = {
        {LITERAL("~"), LITERAL("Ignition"), PROFILE_TIER_INTERPRETED},
        {LITERAL("^"), LITERAL("Sparkplug"), PROFILE_TIER_BASELINE},
        {LITERAL("+"), LITERAL("Maglev"), PROFILE_TIER_OPTIMIZED},
        {LITERAL("*"), LITERAL("TurboFan"), PROFILE_TIER_OPTIMIZED},
        {LITERAL("o+"), LITERAL("Maglev"), PROFILE_TIER_OPTIMIZED, true},
        {LITERAL("o*"), LITERAL("TurboFan"), PROFILE_TIER_OPTIMIZED, true},
    };
    static const struct text context_specialised = LITERAL("'");

    for (size_t i = 0; i < G_N_ELEMENTS(tiers); i++) {
        if (!take_prefix(text, tiers[i].mark))
            continue;
        if (tiers[i].tier == PROFILE_TIER_OPTIMIZED)
            take_prefix(text, context_specialised);
        return &tiers[i];
    }
    /* Bytecode that will never be optimised has no mark. */
    return &tiers[0];
}

/* Whether a word is an absolute path, a URL, or the name of a module of Node's or Deno's own. */
static bool starts_script(struct text word) {
    static const struct text starts[] = {LITERAL("/"), LITERAL("node:"), LITERAL("ext:")};

    for (size_t i = 0; i < G_N_ELEMENTS(starts); i++)
        if (has_prefix(word, starts[i]))
            return true;
    return memmem(word.start, length_of(word), "://", strlen("://")) != NULL;
}

/* The space between function and script, either of which may be empty or hold spaces. */
static const char *find_divide(struct text text) {
    const char *last = memrchr(text.start, ' ', length_of(text));

    if (!last || last + 1 == text.end)
        return last;
    if (*text.start == ' ')
        return text.start;
    for (const char *space = last; space; space = memrchr(text.start, ' ', length_of(text))) {
        if (starts_script((struct text){space + 1, text.end}))
            return space;
        text.end = space;
    }
    return last;
}

struct code_owner v8_owner(const char *name, size_t name_length, const char *script,
                           size_t script_length, uint32_t line, uint32_t column) {
    static const struct text top_level = LITERAL(V8_TOP_LEVEL);
    /* Its position is all that marks top-level code in every tier, and in a CommonJS module. */
    bool is_top_level = !name_length && script_length && line == 1 && column == 1;

    return (struct code_owner){
        intern(is_top_level ? top_level : (struct text){name, name + name_length}),
        intern((struct text){script, script + script_length}), line, column};
}

static bool parse_function(struct text text, struct code *code) {
    const struct tier *tier = take_tier(&text);
    uint32_t line, column = 0;

    if (!take_number(&text, ':', &line))
        return false;
    /* V8 10 and older write no column. */
    uint32_t last = line;
    if (take_number(&text, ':', &line))
        column = last;

    const char *divide = find_divide(text);
    if (!divide)
        return false;
    struct text name = {text.start, divide}, script = {divide + 1, text.end};

    code->owner =
        v8_owner(name.start, length_of(name), script.start, length_of(script), line, column);
    set_tier(code, tier);
    return true;
}

static bool parse_wasm(struct text text, struct code *code) {
    static const struct tier tiers[] = {
        {LITERAL("-liftoff"), LITERAL("Liftoff"), PROFILE_TIER_BASELINE},
        {LITERAL("-turbofan"), LITERAL("TurboFan"), PROFILE_TIER_OPTIMIZED},
    };

    for (size_t i = 0; i < G_N_ELEMENTS(tiers); i++) {
        uint32_t index;

        if (take_suffix(&text, tiers[i].mark) && take_number(&text, '-', &index)) {
            code->owner.name = intern(text);
            set_tier(code, &tiers[i]);
            return true;
        }
    }
    return false;
}

static void parse_regexp(struct text text, struct code *code) {
    static const struct text source = LITERAL(" src: '"), between = LITERAL("' flags: '"),
                             quote = LITERAL("'");
    struct text pattern = text, flags = {text.end, text.end};

    /* V8 cuts a long name short, and its flags with it. */
    if (take_prefix(&pattern, source)) {
        struct text rest = pattern;

        take_suffix(&rest, quote);
        const char *flags_end = rest.end;
        while (length_of(rest) && g_ascii_islower(rest.end[-1]))
            rest.end--;
        const char *flags_start = rest.end;
        if (take_suffix(&rest, between)) {
            pattern = rest;
            flags = (struct text){flags_start, flags_end};
        }
    }

    g_autofree char *name = g_strdup_printf("/%.*s/%.*s", (int)length_of(pattern), pattern.start,
                                            (int)length_of(flags), flags.start);
    code->owner.name = code_string(name, strlen(name));
    code->tier = PROFILE_TIER_REGEXP;
}

enum kind {
    FUNCTION,
    REGEXP,
    STUB
};

static const struct {
    struct text tag;
    enum kind kind;
} tags[] = {
    {LITERAL("JS:"), FUNCTION},       {LITERAL("Eval:"), FUNCTION},
    {LITERAL("Script:"), FUNCTION},   {LITERAL("LazyCompile:"), FUNCTION},
    {LITERAL("Function:"), FUNCTION}, {LITERAL("RegExp:"), REGEXP},
    {LITERAL("RegExp.>"), REGEXP},    {LITERAL("RegExp.<"), REGEXP},
    {LITERAL("Builtin:"), STUB},      {LITERAL("BytecodeHandler:"), STUB},
    {LITERAL("Handler:"), STUB},      {LITERAL("Stub:"), STUB},
};

bool v8_parse_name(const char *name, size_t length, struct code *code) {
    static const struct text colon = LITERAL(":");
    struct text text = {name, name + length};

    for (size_t i = 0; i < G_N_ELEMENTS(tags); i++) {
        if (!take_prefix(&text, tags[i].tag))
            continue;
        if (tags[i].kind == FUNCTION)
            return parse_function(text, code) || parse_wasm(text, code);
        /* "Stub::run" is a C++ or Rust name. */
        if (!length_of(text) || has_prefix(text, colon))
            return false;
        if (tags[i].kind == REGEXP) {
            parse_regexp(text, code);
            return true;
        }
        /* And "Handler:Run ()" is Mono's. */
        if (memchr(text.start, ' ', length_of(text)))
            return false;
        code->owner.name = code_string(name, length);
        code->tier = PROFILE_TIER_STUB;
        return true;
    }
    return false;
}
