/* Stacks for people. Nothing is cut or folded, so that the text can be searched and compared. */
#include <glib.h>

#include "client/command/stack.h"
#include "client/query/entry.h"
#include "lib/profile/vocabulary.h"

#define NAME_COLUMNS 44

static const char *text_of(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static long number_of(const json_t *object, const char *key) {
    return (long)json_integer_value(json_object_get(object, key));
}

static void print_frame(FILE *out, const json_t *frame) {
    const char *name = text_of(frame, "name");
    const char *script = text_of(frame, "script");
    const char *module = text_of(frame, "module") ?: "";
    const char *tier = text_of(frame, "tier");
    g_autofree char *unnamed = entry_reason_text(text_of(frame, "unnamed") ?: "");

    fprintf(out, "    %s%*s  ", name, MAX(0, NAME_COLUMNS - (int)g_utf8_strlen(name, -1)), "");
    fputs(script ?: *module == '/' ? strrchr(module, '/') + 1 : module, out);
    if (script && number_of(frame, "line"))
        fprintf(out, ":%ld", number_of(frame, "line"));
    if (*unnamed)
        fprintf(out, " (%s)", unnamed);
    else if (!g_str_equal(tier, profile_tier_names[PROFILE_TIER_NATIVE]) &&
             !g_str_equal(tier, profile_tier_names[PROFILE_TIER_KERNEL]))
        fprintf(out, " (%s%s)", text_of(frame, "variant") ?: tier,
                json_is_true(json_object_get(frame, "inlined")) ? ", inlined" : "");
    fputc('\n', out);
}

static void print_end(FILE *out, const json_t *thread) {
    const char *end = text_of(thread, "end");

    if (!end) {
        g_autofree char *reason = entry_reason_text(text_of(thread, "missing") ?: "unknown");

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

    fprintf(out, "\nThread %ld \"%s\": %s\n", number_of(thread, "tid"), text_of(thread, "name"),
            text_of(thread, "state"));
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

    fprintf(out, "%s (pid %ld): ", text_of(stacks, "comm"), number_of(stacks, "pid"));
    if (text_of(stacks, "runtime"))
        fprintf(out, "%s%s%s, ", text_of(stacks, "runtime"), text_of(stacks, "version") ? " " : "",
                text_of(stacks, "version") ?: "");
    fprintf(out, "%zu thread%s\n", count, count == 1 ? "" : "s");
    for (size_t i = 0; i < count; i++)
        print_thread(out, json_array_get(threads, i));
}
