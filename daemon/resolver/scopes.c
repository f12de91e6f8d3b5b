#include "daemon/resolver/scopes.h"

#include "daemon/engine/counters.h"

#define SCOPE_MODULE "[scope]"
#define TOO_DEEP_SCOPE CUT_MARK
#define REFUSED_LABEL "[dropped]=too many labels"
#define CUT_MARK "…"

static bool is_continuation(char byte) {
    return (byte & 0xc0) == 0x80;
}

/* An entry's text, as a new string. */
static char *text_of(const struct collector_context *context, size_t entry) {
    const char *text = (const char *)(context + 1);
    size_t length = context->lengths[entry];

    for (size_t i = 0; i < entry; i++)
        text += context->lengths[i];
    if (length < CONTEXT_TEXT_MAX)
        return g_strndup(text, length);
    do
        length--;
    while (length > CONTEXT_TEXT_MAX - sizeof(gunichar) && is_continuation(text[length]));
    return g_strdup_printf("%.*s" CUT_MARK, (int)length, text);
}

uint32_t scopes_define(const struct naming *naming, const char *name) {
    struct profile_owner owner = {name, "", .module = SCOPE_MODULE, .build_id = ""};
    struct profile_frame frame = {.variant = "", .walker = PROFILE_WALKER_SCOPE};

    return profile_writer_frame(naming->segment->writer, &owner, &frame);
}

void scopes_add(struct naming *naming, uint32_t frame) {
    G_STATIC_ASSERT(COLLECTOR_DEPTH_MAX + CONTEXT_SCOPES < NAMER_SCOPES_MAX);
    naming->scopes[naming->n_scopes++] = frame;
}

void scopes_reach(struct naming *naming, size_t index) {
    const struct collector_context *context = naming->context;

    if (!context || context->unreadable)
        return;
    for (; naming->n_reached < CONTEXT_SCOPES; naming->n_reached++) {
        size_t scope = CONTEXT_SCOPES - 1 - naming->n_reached;

        if (!context->lengths[scope])
            continue;
        if ((size_t)context->entered_by[scope] - 1 > index)
            return;
        if (scope == CONTEXT_SCOPES - 1 && context->too_deep)
            scopes_add(naming, scopes_define(naming, TOO_DEEP_SCOPE));

        g_autofree char *name = text_of(context, scope);
        scopes_add(naming, scopes_define(naming, name));
    }
}

static void count_overflow(const struct collector_context *context) {
    counters.events[EVENT_SCOPES_UNREADABLE] += context->unreadable;
    counters.events[EVENT_SCOPES_OVER_LIMIT] +=
        context->too_deep || memchr(context->lengths, CONTEXT_TEXT_MAX, CONTEXT_SCOPES);
    counters.events[EVENT_LABELS_OVER_LIMIT] +=
        context->refused ||
        memchr(context->lengths + CONTEXT_SCOPES, CONTEXT_TEXT_MAX, CONTEXT_LABELS);
}

void scopes_finish(struct naming *naming) {
    scopes_reach(naming, SIZE_MAX);
    memcpy(naming->frames + naming->n_frames, naming->scopes,
           naming->n_scopes * sizeof(*naming->scopes));
    naming->n_frames += naming->n_scopes;
    naming->by_walker[PROFILE_WALKER_SCOPE] = (uint32_t)naming->n_scopes;
    if (naming->context)
        count_overflow(naming->context);
}

char *scopes_labels(const struct collector_context *context) {
    if (!context || context->unreadable)
        return g_strdup("");

    g_autoptr(GPtrArray) labels = g_ptr_array_new_with_free_func(g_free);
    GString *lines = g_string_new(NULL);

    for (size_t entry = CONTEXT_SCOPES; entry < CONTEXT_ENTRIES; entry++)
        if (context->lengths[entry])
            g_ptr_array_add(labels, text_of(context, entry));
    if (context->refused)
        g_ptr_array_add(labels, g_strdup(REFUSED_LABEL));
    g_ptr_array_sort(labels, profile_label_compare_keys);
    /* A newline would start another label, one of the text's own choosing. */
    for (guint i = 0; i < labels->len; i++)
        if (strchr(labels->pdata[i], '='))
            g_string_append_c(g_string_append(lines, g_strdelimit(labels->pdata[i], "\n", ' ')),
                              '\n');
    return g_string_free(lines, false);
}
