#include "daemon/runtime/jsc/owner.h"

#include <xxhash.h>

#include "daemon/runtime/jsc/jsc.h"
#include "lib/profile/model.h"

#define DIRECTIVE "//# sourceURL="
#define ANONYMOUS_BUILTIN "(builtin)"
#define TEXT_PART 4096 /* of each end of an evaluated text */

#define BUN_PRAGMA "// @bun"
#define BUN_HEAD 128
#define BUN_PROVIDER_REACH 64 /* from where another provider has its text */

/* What its text calls itself, or else a name that the same text has in every run. */
static char *name_evaluated(struct memory *memory, uint64_t text) {
    uint32_t length = jsc_string_length(memory, text);
    g_autofree char *head = jsc_string_part(memory, text, 0, TEXT_PART);
    g_autofree char *tail =
        jsc_string_part(memory, text, length - MIN(length, TEXT_PART), TEXT_PART);

    if (!head || !tail)
        return NULL;

    const char *directive = g_strrstr(tail, DIRECTIVE);
    const char *url = directive ? directive + strlen(DIRECTIVE) : "";
    size_t url_length = strcspn(url, " \t\r\n\"'");
    /* One that is quoted, or followed by more code, belongs to a text inside this one. */
    if (url_length && !url[url_length + strspn(url + url_length, " \t\r\n})")])
        return g_strndup(url, url_length);

    uint64_t hash = XXH3_64bits_withSeed(head, strlen(head), length);
    return g_strdup_printf("eval-%08x", (uint32_t)XXH3_64bits_withSeed(tail, strlen(tail), hash));
}

static char *read_script(struct memory *memory, const struct jsc_layout *layout,
                         const struct jsc_block *block) {
    if (jsc_string_length(memory, block->url))
        return jsc_string_part(memory, block->url, 0, PROFILE_NAME_MAX);
    /* A builtin lacks even the origin that evaluated code has from its evaluator. */
    if (block->is_function && !jsc_field(memory, block->provider, layout->provider_origin))
        return NULL;
    return name_evaluated(memory, jsc_field(memory, block->provider, layout->provider_text));
}

static char *intern(const char *text) {
    return text ? code_string(text, strlen(text)) : NULL;
}

/* Bun runs what it has bundled as it is, and any map of that leads to other files. */
static bool is_bundled(struct memory *memory, const struct jsc_layout *layout, uint64_t provider) {
    for (size_t offset = 0; offset < BUN_PROVIDER_REACH; offset += JSC_WORD) {
        g_autofree char *head = jsc_string_part(
            memory, jsc_field(memory, provider, layout->provider_text + offset), 0, BUN_HEAD);

        if (head && (g_str_has_prefix(head, BUN_PRAGMA) || strstr(head, "\n" BUN_PRAGMA)))
            return true;
    }
    return false;
}

static struct jsc_place read_place(struct memory *memory, const struct jsc_layout *layout,
                                   struct jsc_bun *bun, const struct jsc_block *block,
                                   const char *script) {
    struct jsc_place place;

    jsc_read(memory, block->executable + layout->executable_source + JSC_SOURCE_PLACE, &place,
             sizeof(place));
    if (bun && *script == '/' && !is_bundled(memory, layout, block->provider))
        jsc_bun_map(bun, memory, jsc_field(memory, block->address, layout->block_global), script,
                    &place);
    return place;
}

bool jsc_read_owner(struct memory *memory, const struct jsc_layout *layout, struct jsc_bun *bun,
                    const struct jsc_block *block, struct code_owner *owner, bool *is_top_level) {
    g_autofree char *name = jsc_string_part(memory, block->name, 0, PROFILE_NAME_MAX);
    g_autofree char *script = read_script(memory, layout, block);
    struct jsc_block again = {block->address};

    /* Bun wraps a CommonJS module in a function, which it names after the file. */
    *is_top_level = !block->is_function || (name && g_strcmp0(name, script) == 0);
    *owner = (struct code_owner){intern(*is_top_level ? JSC_TOP_LEVEL : name), intern(script)};
    /* A builtin's place is in a text that nobody can open. */
    if (!script && !owner->name)
        owner->name = intern(ANONYMOUS_BUILTIN);
    if (script) {
        struct jsc_place place =
            *is_top_level ? (struct jsc_place){0} : read_place(memory, layout, bun, block, script);

        owner->line = place.line + 1;
        owner->column = place.column + 1;
    }
    return (name || !jsc_string_length(memory, block->name)) && (script || block->is_function) &&
           jsc_identify(memory, layout, &again) && again.digest == block->digest;
}
