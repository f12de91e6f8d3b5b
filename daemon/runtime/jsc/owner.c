#include "daemon/runtime/jsc/owner.h"

#include <xxhash.h>

#include "daemon/runtime/jsc/jsc.h"
#include "lib/profile/model.h"

#define DIRECTIVE "//# sourceURL="
#define TEXT_PART 4096 /* of each end of an evaluated text */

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

bool jsc_read_owner(struct memory *memory, const struct jsc_layout *layout,
                    const struct jsc_block *block, struct code_owner *owner, bool *is_top_level) {
    uint64_t place =
        jsc_field(memory, block->executable, layout->executable_source + JSC_SOURCE_PLACE);
    g_autofree char *name = jsc_string_part(memory, block->name, 0, PROFILE_NAME_MAX);
    g_autofree char *script = read_script(memory, layout, block);
    struct jsc_block again = {block->address};

    /* Bun wraps a CommonJS module in a function, which it names after the file. */
    *is_top_level = !block->is_function || (name && g_strcmp0(name, script) == 0);
    if (*is_top_level)
        place = 0;
    *owner = (struct code_owner){intern(*is_top_level ? JSC_TOP_LEVEL : name), intern(script)};
    if (script || (uint32_t)place) {
        owner->line = (uint32_t)place + 1;
        owner->column = (uint32_t)(place >> 32) + 1;
    }
    return (name || !jsc_string_length(memory, block->name)) && (script || block->is_function) &&
           jsc_identify(memory, layout, &again) && again.digest == block->digest;
}
