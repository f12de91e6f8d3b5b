#include "daemon/runtime/hotspot/flow.h"
#include "daemon/worker/arch/x86_64_decode.h"

/* The decoder is for one thread, and jobs run on several. */
static GMutex decoding;

bool hotspot_find_branches(const uint8_t *code, uint32_t start, uint32_t end, GArray *branches) {
    bool ends_in_call = true;

    g_mutex_lock(&decoding);
    for (uint32_t at = start; at < end;) {
        struct machine_code rest = {.bytes = code + at, .size = end - at, .start = at};
        const struct outline *is = decode_outline(rest);

        ends_in_call = !is || is->mnemonic == ZYDIS_MNEMONIC_CALL;
        if (!is)
            break;
        if (is->is_jump || !is->falls_through) {
            struct hotspot_branch branch = {at, MIN(decode_target(rest, is), UINT32_MAX),
                                            is->falls_through};

            g_array_append_val(branches, branch);
        }
        at += is->length;
    }
    g_mutex_unlock(&decoding);
    return ends_in_call;
}
