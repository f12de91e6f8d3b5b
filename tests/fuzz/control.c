/* What a command sends that the daemon takes apart itself: a selection, or a census. */
#include "lib/base/fd.h"
#include "lib/profile/census.h"
#include "lib/profile/selection.h"
#include "tests/fuzz/fuzz.h"

static const struct profile_process process = {.pid = 1,
                                               .comm = "a",
                                               .exe = "/bin/a",
                                               .cgroup = "/a/b",
                                               .runtime = "",
                                               .hint = "",
                                               .host = ""};
static const struct profile_thread thread = {.tid = 1, .name = "a", .labels = "a=1\nb=2\n"};

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    json_auto_t *sent = json_loadb((const char *)data, size, 0, NULL);
    auto_close int file = fuzz_file(data, size);
    GVariant *census = census_from_file(file);
    struct profile_selection first = {0}, second = {0};

    g_clear_pointer(&census, g_variant_unref);
    if (profile_selection_from_json(sent, &first) < 0)
        return 0;

    json_auto_t *again = profile_selection_to_json(&first);
    g_assert_true(profile_selection_from_json(again, &second) == 0);
    g_assert_true(profile_selection_has_thread(&first, &process, &thread) ==
                  profile_selection_has_thread(&second, &process, &thread));
    profile_selection_clear(&first);
    profile_selection_clear(&second);
    return 0;
}
