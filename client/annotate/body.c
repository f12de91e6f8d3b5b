#include "client/annotate/body.h"

#include <inttypes.h>

#include "client/query/demangle.h"
#include "lib/base/text.h"

const char *const absence_names[ABSENCE_COUNT] = {
    [ABSENCE_INTERPRETED] = "interpreted",     [ABSENCE_NOT_KEPT] = "not_kept",
    [ABSENCE_OTHER_MACHINE] = "other_machine", [ABSENCE_KERNEL] = "kernel",
    [ABSENCE_NO_BINARY] = "no_binary",         [ABSENCE_NO_SYMBOL] = "no_symbol",
    [ABSENCE_TOO_LARGE] = "too_large",
};

const char *const absence_texts[ABSENCE_COUNT] = {
    [ABSENCE_INTERPRETED] = "it was interpreted",
    [ABSENCE_NOT_KEPT] = ("its code is not in the profile. It had no samples of its own, was gone "
                          "before it could be copied, "
                          "has aged out, or was dumped without --with-code"),
    [ABSENCE_OTHER_MACHINE] = "its code is for another kind of machine",
    [ABSENCE_KERNEL] = "profiles hold no addresses in the kernel",
    [ABSENCE_NO_BINARY] = "its binary is missing, or is no longer the build that ran",
    [ABSENCE_NO_SYMBOL] = "its binary does not say where it starts and ends",
    [ABSENCE_TOO_LARGE] = "it has more than 16 MiB of code",
};

char *body_name(const char *symbol, uint64_t past) {
    g_autofree char *plain = *symbol ? demangle(symbol, false) : g_strdup("(anonymous)");
    g_autofree char *name = text_printable(plain);

    return past ? g_strdup_printf("%s+%#" PRIx64, name, past) : g_steal_pointer(&name);
}
