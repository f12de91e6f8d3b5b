#include "daemon/runtime/hotspot/flow.h"
#include "daemon/worker/arch/aarch64_decode.h"

bool hotspot_find_branches(const uint8_t *code, uint32_t start, uint32_t end, GArray *branches) {
    bool ends_in_call = true;

    for (uint32_t at = start; at < end; at += A64_SIZE) {
        struct machine_code rest = {.bytes = code + at, .size = end - at, .start = at};
        uint32_t word = decode_word(rest);

        ends_in_call = rest.size < A64_SIZE || a64_is_call(word);
        if (!ends_in_call && (a64_is_branch(word) || !a64_falls_through(word))) {
            struct hotspot_branch branch = {at, MIN(decode_target(rest), UINT32_MAX),
                                            a64_falls_through(word)};

            g_array_append_val(branches, branch);
        }
    }
    return ends_in_call;
}
