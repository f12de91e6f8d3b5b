/* Stacks for people. Nothing is cut or folded, so that the text can be searched and compared. */
#include <glib.h>

#include "client/command/stack.h"
#include "client/query/entry.h"
#include "lib/base/field.h"
#include "lib/base/text.h"
#include "lib/profile/vocabulary.h"

#define NAME_COLUMNS 44

static void print_frame(FILE *out, const json_t *frame) {
    const char *name = field_text(frame, "name");
    const char *script = field_text_or(frame, "script", NULL);
    const char *module = field_text(frame, "module");
    const char *tier = field_text(frame, "tier");
    g_autofree char *unnamed = entry_reason_text(field_text(frame, "unnamed"));

    fprintf(out, "    %s%*s  ", name, MAX(0, NAME_COLUMNS - (int)g_utf8_strlen(name, -1)), "");
    fputs(script ?: basename(module), out);
    if (script && field_number(frame, "line"))
        fprintf(out, ":%lld", field_number(frame, "line"));
    if (*unnamed)
        fprintf(out, " (%s)", unnamed);
    else if (!g_str_equal(tier, profile_tier_names[PROFILE_TIER_NATIVE]) &&
             !g_str_equal(tier, profile_tier_names[PROFILE_TIER_KERNEL]))
        fprintf(out, " (%s%s)", field_text_or(frame, "variant", tier),
                field_is_true(frame, "inlined") ? ", inlined" : "");
    fputc('\n', out);
}

static void print_end(FILE *out, const json_t *thread) {
    const char *end = field_text_or(thread, "end", NULL);

    if (!end) {
        g_autofree char *reason = entry_reason_text(field_text_or(thread, "missing", "unknown"));

        fprintf(out, "    [no stack: %s]\n", reason);
    } else if (!g_str_equal(end, profile_end_names[PROFILE_END_ROOT]) &&
               !g_str_equal(end, profile_end_names[PROFILE_END_KERNEL_ONLY])) {
        g_autofree char *mark =
            entry_full_name(&(struct entry){.kind = ENTRY_TRUNCATED, .name = "", .reason = end});

        fprintf(out, "    %s\n", mark);
    }
}

static void print_thread(FILE *out, const json_t *thread) {
    const char *key;
    const json_t *each;
    size_t i;

    fprintf(out, "\nThread %lld \"%s\": %s\n", field_number(thread, "tid"),
            field_text(thread, "name"), field_text(thread, "state"));
    json_object_foreach(json_object_get(thread, "labels"), key, each)
        fprintf(out, "  label %s=%s\n", key, json_string_value(each));
    json_array_foreach(json_object_get(thread, "scopes"), i, each)
        fprintf(out, "  scope %s\n", json_string_value(each));
    json_array_foreach(json_object_get(thread, "frames"), i, each) print_frame(out, each);
    print_end(out, thread);
}

void stack_print(FILE *out, const json_t *stacks) {
    const json_t *threads = json_object_get(stacks, "threads");
    size_t count = json_array_size(threads);

    fprintf(out, "%s (pid %lld): ", field_text(stacks, "comm"), field_number(stacks, "pid"));
    if (*field_text(stacks, "runtime"))
        fprintf(out, "%s%s%s, ", field_text(stacks, "runtime"),
                *field_text(stacks, "version") ? " " : "", field_text(stacks, "version"));
    fprintf(out, "%zu thread%s\n", count, text_plural(count));
    for (size_t i = 0; i < count; i++)
        print_thread(out, json_array_get(threads, i));
}
